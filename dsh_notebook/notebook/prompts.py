"""Asking the user, where there is one."""

from collections.abc import Callable

from IPython.core.error import StdinNotImplementedError

from ..errors import InputError


def ask_user(read: Callable[[], str], otherwise: str) -> str:
    try:
        return read()
    except (StdinNotImplementedError, EOFError, OSError):
        raise InputError("not-found", f"There is no way to ask for input here, {otherwise}.") from None


def confirm(question: str, otherwise: str) -> bool:
    answer = ask_user(lambda: input(f"{question} [y/N] "), otherwise)
    return answer.strip().lower() in ("y", "yes", "ｙ", "是", "好")
