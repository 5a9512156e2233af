"""Fills in Badger's own form and runs its own loop, in a spawned worker. Prints what came of it."""

import json
import multiprocessing
import sys
import time

import kids_bo.integrations.badger  # noqa: F401

TYPED = {
    "drift": "none",
    "policy": "ucb",
    "beta": 3.5,
    "seed": 7,
    "caution": 1.5,
    "start": {"x0": -0.9, "x1": -0.9},
    "max_step": {"x0": 0.1, "x1": 0.2},
    "knobs": {"x1": "step: 0.05, unit: mm"},
    "formulas": {"radius": "hypot(x0, x1)"},
}


def field(form, name):
    return form.itemWidget(form.find_widget_at_path((name,)), 1)


def enter(widget, value):
    (widget.setText if isinstance(value, str) else widget.setValue)(value)


def fill(form, typed):
    """The form builds itself anew after each entry that is valid."""
    for name, value in typed.items():
        if not isinstance(value, dict):
            enter(field(form, name), value)
            continue
        for key, entry in value.items():
            row = field(form, name).add_widget()
            enter(row.parameter1(), key)
            enter(row.parameter2(), entry)
            form.validate()


def wait(application, is_done):
    deadline = time.monotonic() + 100
    while not is_done():
        assert time.monotonic() < deadline
        application.processEvents()
        time.sleep(0.02)


def main():
    multiprocessing.set_start_method("spawn")
    from badger.settings import mock_settings

    mock_settings()
    from badger.gui.windows.main_window import BadgerMainWindow
    from badger.routine import Routine
    from PyQt5.QtWidgets import QApplication
    from xopt import VOCS
    from xopt.generators.random import RandomGenerator

    application = QApplication(sys.argv)
    window = BadgerMainWindow()
    home = window.home_page
    page, monitor = home.routine_editor, home.run_monitor
    vocs = VOCS(variables={"x0": [-1, 1], "x1": [-1, 1]}, objectives={"f": "MINIMIZE"})
    blank = Routine(
        name="test",
        generator=RandomGenerator(vocs=vocs),
        environment={"name": "sphere_2d"},
        initial_points={"x0": [0.5], "x1": [0.5]},
    )
    page.set_routine(blank)
    page.generator_box.cb.setCurrentIndex(page.generators.index("ids"))
    form = page.generator_box.edit
    shown = list(form.get_parameters_dict())
    fill(form, TYPED)
    wait(application, lambda: window.process_manager.processes_queue)
    monitor.termination_condition = {"tc_idx": 0, "max_eval": 14}
    home.start_run(use_termination_condition=True)
    # Badger's window would take back the worker's orders, if it looked before the worker is up.
    time.sleep(0.5)
    while not monitor.routine_runner.data_and_error_queue.empty():
        time.sleep(0.1)
    wait(application, lambda: not monitor.running)
    done = monitor.routine
    done.generator.add_data(done.data.assign(f=1e-9 * done.data["f"]))
    page.set_routine(done)
    again = page._compose_routine().generator
    fill(form, {"policy": "ids", "instruments": {"wire": "{cost: 0.5}"}, "simulator": "optics:S"})
    more = page._compose_routine().generator
    window.process_manager.close_proccesses()
    result = {
        "shown": shown,
        "data": done.data[["x0", "x1", "f"]].to_dict("list"),
        "options": {name: getattr(done.generator, name) for name in TYPED},
        "again": {name: getattr(again, name) for name in [*TYPED, "started", "exact_data"]},
        "more": [more.instruments, more.simulator, [*more.tuner().parameters().index]],
    }
    print("RESULT", json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
