"""Keeps Python's garbage collector from walking again and again over PyTorch, JAX and the collected tests."""

import gc

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
