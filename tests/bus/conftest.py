from tests.system.faults.conftest import net, proxy, stack

__all__ = ["net", "proxy", "stack"]
