"""Ingot loads no plugins. Scripts often initialise them and need none, so that much succeeds."""

from typing import Any, NoReturn

from .basics import left_out


def refuse_plugin(*arguments: Any, **keywords: Any) -> NoReturn:
    left_out("plugins", "write the operation with standard ONNX operators")


class IPluginRegistry:
    plugin_creator_list: tuple[()] = ()
    all_creators: tuple[()] = ()
    get_plugin_creator = get_creator = register_creator = load_library = refuse_plugin


def init_libnvinfer_plugins(logger: object, namespace: str) -> bool:
    return True


def get_plugin_registry() -> IPluginRegistry:
    return IPluginRegistry()
