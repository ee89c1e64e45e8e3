#!/usr/bin/python3
"""The kind of ENC script that reshapes Cobbler's answer. Usage: reshape.py PROGRAM CERTNAME, where PROGRAM prints it."""
import subprocess
import sys

import yaml

answer = yaml.safe_load(subprocess.check_output(sys.argv[1:]))
answer["classes"] = list(answer["classes"])
answer["parameters"]["enc_role"] = list(answer["classes"])
if "environment" in answer:
    answer["parameters"]["enc_env"] = answer["environment"]
if answer.get("environment") == "testing":
    del answer["environment"]
print(yaml.dump(answer))
