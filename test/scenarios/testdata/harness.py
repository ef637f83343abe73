"""A stand-in for an agent's harness, which serves several sessions as opencode does.

It is run under the name of an agent whose plugin format it speaks. Each line of input is a list of calls, which run
at the same moment. Each line of output lists their results. Like real tools, it reads a file before it writes it.
"""
import itertools
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

ids = itertools.count()


def hook(call, kind, **more):
    event = {"kind": kind, "dir": os.getcwd(), "session": call["Session"], "subagent": call["Subagent"], **more}
    event["early"] = "EARLY" in os.environ
    agent = os.path.basename(sys.argv[0])
    done = subprocess.run(["dshfs", "hook", agent], input=json.dumps(event), capture_output=True, text=True, check=True)
    answer = json.loads(done.stdout or "{}")
    if done.stderr or "warning" in answer:
        raise RuntimeError(done.stderr + done.stdout)
    return answer


def use(tool, args):
    if tool == "bash":
        # The trailing command keeps bash from replacing itself, as the wrappers of real harnesses do.
        done = subprocess.run(["bash", "-c", args["command"] + "\nexit $?"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return done.stdout or "(no output)", done.returncode != 0
    old = open(args["path"], newline="").read() if os.path.exists(args["path"]) else ""
    if tool == "read":
        return "".join(f"{n}: {line}" for n, line in enumerate(old.splitlines(True)[: args.get("limit")], 1)), False
    with open(args["path"], "w", newline="") as file:
        file.write(args["content"] if tool == "write" else old.replace(args["oldString"], args["newString"]))
    return "done", False


def run(call):
    if call["Tool"] in ("prompt", "stop", "end"):
        return {"Told": hook(call, call["Tool"], **call["Input"]).get("tell", "")}
    asked = {"id": str(next(ids)), "tool": call["Tool"], "input": call["Input"]}
    if block := hook(call, "before", uses=[asked]).get("block"):
        return {"Told": block, "Blocked": True, "Failed": True}
    try:
        output, failed = use(call["Tool"], call["Input"])
    except OSError as error:
        output, failed = str(error), True
    return {"Output": output, "Failed": failed, "Told": hook(call, "after", uses=[{**asked, "output": output}]).get("tell", "")}


for line in sys.stdin:
    with ThreadPoolExecutor(16) as pool:
        print(json.dumps(list(pool.map(run, json.loads(line)))), flush=True)
