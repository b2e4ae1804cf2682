"""C# programs, with the .NET SDK on PATH or else conda-forge's."""
import json
import shutil
from pathlib import Path

from support.conda import conda_prefix


def compile_csharp(run, source):
    """Returns the command that runs the program."""
    dotnet = Path(shutil.which("dotnet") or conda_prefix("dotnet-sdk") / "lib/dotnet/dotnet").resolve()
    launch = ["env", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", dotnet]
    references = max(dotnet.parent.glob("packs/Microsoft.NETCore.App.Ref/*/ref/net*"))
    framework = {"name": "Microsoft.NETCore.App", "version": references.parents[1].name}
    Path("Job.cs").write_text(source)
    Path("Job.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {"framework": framework}}))
    run(*launch, max(dotnet.parent.glob("sdk/*/Roslyn/bincore/csc.dll")), "-optimize", "-out:Job.dll", "Job.cs",
        *(f"-r:{references}/System.{name}.dll" for name in ("Runtime", "Console")))
    return [*launch, "Job.dll"]
