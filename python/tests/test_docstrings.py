import importlib
import inspect
import pkgutil

import cntk as C


def public(owner):
    return {name: inspect.getattr_static(owner, name) for name in dir(owner) if not name.startswith("_")}


def test_every_public_name_has_a_docstring():
    names = [found.name for found in pkgutil.walk_packages(C.__path__, "cntk.") if "._" not in found.name]
    items = {name: importlib.import_module(name) for name in names}
    for module in list(items.values()):
        ours = {name: it for name, it in public(module).items() if getattr(it, "__module__", "").startswith("cntk")}
        items |= {name: it for name, it in ours.items() if callable(it) and not name.startswith("Native")}
    for name, owner in [(name, it) for name, it in items.items() if inspect.isclass(it)]:
        members = [key for key, it in public(owner).items() if inspect.isroutine(it) or inspect.isdatadescriptor(it)]
        items |= {f"{name}.{key}": getattr(owner, key) for key in members}
    assert len(items) > 500
    missing = [name for name, item in items.items() if not inspect.getdoc(item)]
    assert not missing, " ".join(missing)
