"""Ends the process after one Ctrl-C or SIGTERM, even if a node never returns."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

from nodeflow.engine.output_locks import delete_held_lock_files
from nodeflow.engine.running_nodes import (
    STOP_TIMEOUT_SECONDS,
    format_unresponsive_calls,
    list_running_calls,
)

_INTERRUPT_SIGNALS = signal.SIGINT, signal.SIGTERM
_EXIT_STOPPED = 1


@contextmanager
def exit_on_unhandled_interrupt(report_exit: Callable[[str], None]) -> Iterator[None]:
    """Calls `report_exit` and ends the process if a node prevents the handling of an interrupt.

    Python runs signal handlers on the main thread, between bytecode instructions, so none runs
    while that thread is in native code. The wakeup socket receives the signal number regardless.
    """
    is_responsive = threading.Event()

    def raise_interrupt(*_: object) -> NoReturn:
        is_responsive.set()
        raise KeyboardInterrupt

    def monitor_signals() -> None:
        with receiver:
            while (signal_number := receiver.recv(1)) and not is_responsive.is_set():
                while signal_number[0] in _INTERRUPT_SIGNALS and not is_responsive.wait(
                    STOP_TIMEOUT_SECONDS
                ):
                    if calls := list_running_calls():
                        report_exit(f"Stopped. {format_unresponsive_calls(calls)}")
                        delete_held_lock_files()
                        os._exit(_EXIT_STOPPED)
            # Closing the socket early would cause a warning for every later signal.
            while receiver.recv(1):
                pass

    receiver, sender = socket.socketpair()
    with sender, ExitStack() as exit_stack:
        threading.Thread(target=monitor_signals, daemon=True).start()
        sender.setblocking(False)
        exit_stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
        for number in _INTERRUPT_SIGNALS:
            if signal.getsignal(number) is signal.default_int_handler:
                exit_stack.callback(signal.signal, number, signal.signal(number, raise_interrupt))
        yield
