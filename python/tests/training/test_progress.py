import json
import re

import numpy as np
import pytest

import cntk as C

X, Y = np.arange(8, dtype=np.float32).reshape(4, 2), np.eye(2, dtype=np.float32)[[0, 1, 1, 0]]


def regression(writers=None):
    x, y = C.input_variable(2, name="x"), C.input_variable(2, name="y")
    z = C.layers.Dense(2, init=0.1, name="hidden")(x)
    learner = C.adam(z.parameters, C.learning_parameter_schedule([0.001, 0.02], 4, 8), 0.9)
    return C.Trainer(z, (C.squared_error(z, y), C.classification_error(z, y)), learner, writers), {x: X, y: Y}


def test_the_printer_has_the_lines_of_cntk(capsys):
    trainer, data = regression(C.logging.ProgressPrinter(2, first=1, tag="T", num_epochs=3, test_freq=2))
    for _ in range(4):
        trainer.train_minibatch(data)
    trainer.summarize_training_progress()
    for _ in range(3):
        trainer.test_minibatch(data)
    trainer.summarize_test_progress()
    printed = re.sub(r"\d+\.\d{3}s \(.*\)|(?<=\.\d{5})\d", "", capsys.readouterr().out)
    assert printed.splitlines() == [
        "Learning rate per 4 samples: 0.001",
        " Minibatch[   1-   1]: loss = 0.98000 * 4, metric = 50.00% * 4;",
        " Minibatch[   2-   2]: loss = 0.97640 * 4, metric = 50.00% * 4;",
        "Learning rate per 4 samples: 0.02",
        " Minibatch[   3-   4]: loss = 0.93933 * 8, metric = 50.00% * 8;",
        "Finished Epoch[1 of 3]: [T] loss = 0.95876 * 16, metric = 50.00% * 16 ;",
        " Evaluation Minibatch[   1-   2]: metric = 50.00% * 8;",
        "Finished Evaluation [1]: Minibatch[1-3]: metric = 50.00% * 12;",
    ]


def test_a_printer_that_is_told_by_hand(capsys):
    printer = C.logging.ProgressPrinter(2)
    for loss in 1.5, 2.5, 3.5, 4.5:
        printer.update(loss, 10, 0.25)
    assert printer.epoch_summary(with_metric=True) == (3.0, 0.25, 40)
    assert " Minibatch[   3-   4]: loss = 4.000000 * 20, metric = 25.00% * 20;" in capsys.readouterr().out


def test_tensorboard_reads_the_event_file(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    writer = C.logging.TensorBoardProgressWriter(1, tmp_path, model=regression()[0].model)
    trainer, data = regression([writer, C.logging.ProgressBar(8)])
    for _ in range(2):
        trainer.train_minibatch(data)
    writer.write_image("digits", {C.input_variable((3, 4, 5)): np.zeros((2, 3, 4, 5))}, 7)
    writer.close()
    events = EventAccumulator(str(tmp_path)).Reload()
    losses = {event.step: event.value for event in events.Scalars("minibatch/avg_loss")}
    assert losses == pytest.approx({1: 0.98, 2: 0.976407}, abs=1e-6)
    assert [(image.step, image.height, image.width) for image in events.Images("digits/image/1")] == [(7, 4, 5)]
    assert {node.name: node.op for node in events.Graph().node}["hidden"] == "Dense"
    with pytest.raises(RuntimeError, match="closed"):
        writer.write_value("late", 1, 1)


def test_the_profiler_and_node_timing(tmp_path, capsys):
    trainer, data = regression()
    C.debugging.start_profiler(tmp_path)
    trainer.train_minibatch(data)
    C.debugging.enable_profiler()
    C.debugging.set_node_timing(True)
    trainer.train_minibatch(data)
    C.debugging.set_node_timing(False)
    C.debugging.stop_profiler()
    assert [event["name"] for event in json.loads(next(tmp_path.glob("*.json")).read_text())] == ["Training minibatch"]
    trainer.print_node_timing()
    assert re.search(r"^hidden +Dense +forward .*s, with backward .*s$", capsys.readouterr().out, re.MULTILINE)


def test_a_function_times_the_layers_of_a_recurrence(capsys):
    model = C.layers.Recurrence(C.layers.LSTM(2, name="cell"))(C.sequence.input_variable(2))
    C.debugging.set_node_timing(True)
    model.eval([X, X[:2]])
    C.debugging.set_node_timing(False)
    model.print_node_timing()
    assert re.search(r"^cell +LSTM +forward", capsys.readouterr().out, re.MULTILINE)


def test_a_function_trains_and_tests_itself():
    x, y = C.input_variable(2), C.input_variable(2)
    z = C.layers.Dense(2, init=0)(x)
    criterion = C.combine(C.cross_entropy_with_softmax(z, y), C.classification_error(z, y))
    data = np.tile(Y, (5, 1)), np.tile(Y, (5, 1))
    test = C.TestConfig(data, criterion=criterion)
    progress = criterion.train(data, 8, parameter_learners=[C.sgd(z.parameters, 1)], max_epochs=3, callbacks=[test])
    assert [epoch.samples for epoch in progress.epoch_summaries] == [20] * 3
    assert progress.epoch_summaries[-1].loss < progress.epoch_summaries[0].loss
    assert progress.test_summary == criterion.test(data) == {"metric": 0, "samples": 20}
