"""How the bundled models are made, and the trainings that they are compared with."""
