"""Reading two dates onto one grid."""
