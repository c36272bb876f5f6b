"""The pages, and the server behind them."""

from .app import make_app, run_server

__all__ = ["make_app", "run_server"]
