import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
