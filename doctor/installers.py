"""Install commands, for the installer that made the target."""

import re
import shlex

from cudadoctor.pathfinder.facts import Target


def pip(target: Target, *arguments: str, verb: str = "install") -> str:
    if target.installer == "uv":
        return shlex.join(["uv", "pip", verb, "--python", target.python, *arguments])
    confirm = ["-y"] if verb == "uninstall" else []
    return shlex.join([target.python, "-m", "pip", verb, *confirm, *arguments])


def reinstall(target: Target, name: str, version: str | None) -> str:
    return pip(target, "--force-reinstall", "--no-deps", f"{name}=={version}" if version else name)


def another_build(distribution: str | None) -> str:
    known = re.match(r"torch(?=$|vision|audio)|jax|cupy|onnxruntime", distribution or "")
    return (
        f"Install the build that `cudadoctor wheel pick {known[0]}` names"
        if known
        else "Install another build"
    )
