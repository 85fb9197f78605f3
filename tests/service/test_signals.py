import asyncio
import signal

from otel_trajeval.service.runtime import stop_on_signals


def test_no_signal_is_written_to_a_loop_that_is_about_to_close():
    async def stopped():
        with stop_on_signals(asyncio.get_running_loop()) as stop:
            signal.raise_signal(signal.SIGTERM)
            await stop.wait()
        return signal.set_wakeup_fd(-1)

    assert asyncio.run(stopped()) == -1
