# f2core for the CPU. It carries the stub in place of GPU kernels.
{
  lib,
  buildPythonPackage,
  cmake,
  nanobind,
  ninja,
  numpy,
  scikit-build-core,
  ml-dtypes,
  tqdm,
}:
let
  inherit (lib.importTOML ../../pyproject.toml) project;
in
buildPythonPackage {
  pname = project.name;
  inherit (project) version;
  pyproject = true;
  src = lib.cleanSource ../..;

  build-system = [
    cmake
    nanobind
    ninja
    scikit-build-core
  ];
  dontUseCmakeConfigure = true;
  env.F2CORE_NVCC = "none";

  dependencies = [
    numpy
    ml-dtypes
    tqdm
  ];
  pythonRemoveDeps = [ "cuda-bindings" ];
  pythonImportsCheck = [ "f2core" ];

  meta = {
    inherit (project) description;
    license = lib.licenses.mit;
    mainProgram = "f2core";
  };
}
