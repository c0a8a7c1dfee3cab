"""A session that starts or resumes by itself, and calls hooks."""

from collections.abc import Iterable
from typing import Any, Self

from highlevel.checkpoints import latest_checkpoint
from highlevel.data import OutOfRangeError
from highlevel.deferred.graph import GraphKeys, current_graph
from highlevel.deferred.hooks import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from highlevel.deferred.saver import Saver
from highlevel.deferred.session import Session
from highlevel.deferred.variables import variables_initializer


class MonitoredSession:
    """Restores the latest checkpoint in `checkpoint_dir`, or else initializes the variables.

    The graph is finalized while it is open. The end of the data ends its `with` block quietly.
    """

    def __init__(
        self, *, hooks: Iterable[SessionRunHook] | None = None, checkpoint_dir: Any = None
    ) -> None:
        self.graph, self._hooks = current_graph(), list(hooks or ())
        self._session, self._should_stop = Session(graph=self.graph), False
        for hook in self._hooks:
            hook.begin()
        first_values = lambda key: variables_initializer(self.graph.get_collection(key))
        if path := checkpoint_dir and latest_checkpoint(checkpoint_dir):
            Saver().restore(self._session, path)
        else:
            self._session.run(first_values(GraphKeys.GLOBAL_VARIABLES))
        self._session.run(first_values(GraphKeys.LOCAL_VARIABLES))
        self._was_finalized, self.graph.finalized = self.graph.finalized, True
        try:
            for hook in self._hooks:
                hook.after_create_session(self._session, None)
        except BaseException:
            self._release()
            raise

    def run(self, fetches: Any, feed_dict: Any = None) -> Any:
        """As `Session.run`, together with what the hooks ask for."""
        if self._should_stop:
            raise RuntimeError("This session has been asked to stop. Check `should_stop()` first.")
        context, feeds = (
            SessionRunContext(SessionRunArgs(fetches, feed_dict), self._session),
            dict(feed_dict or {}),
        )
        asked: dict[int, Any] = {}
        for i, hook in enumerate(self._hooks):
            if request := hook.before_run(context):
                if twice := feeds.keys() & (request.feed_dict or {}):
                    raise RuntimeError(f"{type(hook).__name__} feeds {twice.pop()} a second time.")
                feeds |= request.feed_dict or {}
                asked |= {} if request.fetches is None else {i: request.fetches}
        try:
            results, extras = self._session.run((fetches, asked), feeds)
        except OutOfRangeError:
            self._should_stop = True
            raise
        for i, hook in enumerate(self._hooks):
            hook.after_run(context, SessionRunValues(extras.get(i)))
        self._should_stop = context.stop_requested
        return results

    def should_stop(self) -> bool:
        """Return whether a hook has asked to stop, or the data has ended."""
        return self._should_stop

    def close(self) -> None:
        """Tell the hooks, and close the session."""
        try:
            for hook in [] if self._session._is_closed else self._hooks:
                hook.end(self._session)
        finally:
            self._release()

    def _release(self) -> None:
        self._session.close()
        self.graph.finalized, self._should_stop = self._was_finalized, True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, *details: object) -> bool:
        has_ended = kind is None or issubclass(kind, OutOfRangeError | StopIteration)
        self.close() if has_ended else self._release()
        return has_ended
