from tests.cli.conftest import cwmglm as cwmglm
