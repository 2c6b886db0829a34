# frozen_string_literal: true

require_relative "helper"

class TrainingTest < CNTKTest
  def test_schedules
    schedule = Learner.training_parameter_schedule([[2, 0.5], 0.1], :sample, 10)
    assert_instance_of TrainingParameterPerSampleSchedule, schedule
    assert_equal [0.5, 0.5, 0.1], [0, 19, 20].map { schedule[_1] }
    assert_in_delta Math.exp(-0.25), Learner.momentum_as_time_constant_schedule(4)[0]
    assert_same DefaultVarianceMomentum, CNTK.DefaultVarianceMomentum
  end

  def step_of(samples)
    weight = parameter(init: [0])
    yield([weight]).update({ weight => [samples] }, samples)
    -weight.value.to_f
  end

  def test_units_and_options_set_the_step
    assert_in_delta 0.1, step_of(4) { Learner.sgd(_1, Learner.training_parameter_schedule(0.1, :minibatch)) }
    assert_in_delta 0.4, step_of(4) { Learner.sgd(_1, Learner.training_parameter_schedule(0.1, :sample)) }
    assert_in_delta 0.05, step_of(4) { Learner.sgd(_1, 0.1, threshold: 0.5) }
    assert_in_delta 0.01, step_of(4) { Learner.momentum_sgd(_1, 0.1, Learner.momentum_schedule(0.9)) }
    assert_in_delta 0.1, step_of(4) { Learner.momentum_sgd(_1, 0.1, 0.9, unit_gain: false) }
    assert_in_delta 0.1, step_of(4) { Learner.adam(_1, 0.1, 0.9, mean_gradient: true) }
  end

  def test_the_other_rules_step_downhill
    rules = { nesterov: [0.9], adagrad: [], adadelta: [], adam_sgd: [0.9], rmsprop: [0.9, 1.2, 0.7, 10, 0.1] }
    rules.each do |rule, rest|
      assert_operator step_of(1) { Learner.public_send(rule, _1, 0.1, *rest) }, :>, 0, rule
    end
  end

  def test_a_source_delivers_tables_and_goes_back
    source = doubling_source(epochSize: MinibatchSource::FullDataSweep)
    start = source.get_checkpoint_state
    table = source.get_next_minibatch(4)
    assert_equal [[2, 4, 6, 8], 4, false], table["y"].then { [_1.data.to_vec, _1.number_of_samples, _1.sweep_end] }
    assert_same table[:x], table[source.stream_info("x")]
    assert source.next_minibatch(4)["x"].sweep_end
    assert_empty source.next_minibatch(4)
    source.restore_from_checkpoint(start)
    assert_close [3.5], CNTK.compute_input_per_dim_means_and_inv_std_devs(source, ["x"]).values.first.first
    assert_equal [2, 4], source.get_next_minibatch(0, 4, 2, 1)["x"].data.to_vec
  end

  def test_a_trainer_steps_and_reports
    trainer = slope_trainer
    table = doubling_source.next_minibatch(2)
    data = { @x => table["x"], @y => table["y"] }
    updated, outputs = trainer.train_minibatch(data, outputs: [trainer.model])
    assert_equal [true, [0, 0]], [updated, outputs[trainer.model.output].to_vec]
    assert_equal [10, 3], [trainer.previous_minibatch_loss_average, trainer.previous_minibatch_evaluation_average]
    assert_equal 2, trainer.previous_minibatch_sample_count
    assert_close [0.1], @slope.value
    assert_in_delta 2.85, trainer.test_minibatch(data)
  end

  def test_a_checkpoint_brings_back_weights_and_outside_state
    trainer = slope_trainer
    trainer.save_checkpoint(path("c"), epoch: 3)
    trainer.train_minibatch(x: [1], y: [2])
    assert_equal 3, trainer.restore_from_checkpoint(path("c"))["epoch"].value
    assert_equal [[0], 0], [@slope.value.to_a, trainer.total_number_of_samples_seen]
  end

  class Recording < TrainingSession
    def events = @events ||= []
    def on_minibatch_start = events << get_minibatch_size
    def on_checkpoint_end(index) = events << [:saved, index, source.get_checkpoint_state.size.positive?]

    def on_cross_validation_end(index, _error, samples, _minibatches)
      events << [:tested, samples]
      :stop if index == 1
    end
  end

  def test_a_session_calls_its_hooks_and_resumes
    trainer, source, held_out = slope_trainer, doubling_source, doubling_source(maxSweeps: 1)
    sizes = Learner::MinibatchSizeSchedule.new([2, 4], 4)
    inputs = { @x => "x", @y => :y }
    session = Recording.new(source, trainer, inputs, sizes, 4, path("c"), held_out, 6, 4, max_samples: 99)
    session.train
    assert_equal [2, 2, [:tested, 6], [:saved, 0, true], 4, [:tested, 6], [:saved, 1, true]], session.events
    learned = @slope.value.to_a
    @slope.set_value([0])
    session.restore_from_checkpoint(path("c"))
    assert_equal learned, @slope.value.to_a
  end

  def test_exceptions_and_throws_leave_a_session
    trainer = slope_trainer
    session = TrainingSession.new(doubling_source, trainer, { @x => "x", @y => "y" }, 2, max_samples: 2**60)
    def session.on_minibatch_end = @leave.call
    session.instance_variable_set(:@leave, -> { raise IOError, "mine" })
    assert_fails(IOError, "mine") { session.train }
    session.instance_variable_set(:@leave, -> { throw :out, 7 })
    assert_equal 7, catch(:out) { session.train }

    started = Queue.new
    session.instance_variable_set(:@leave, -> { started << true })
    training = Thread.new { session.train rescue $! }
    started.pop
    training.raise(IOError, "stop")
    assert_equal "stop", training.value.message
  end

  def test_worker_descriptors
    worker = DistributedWorkerDescriptor.new
    assert_equal [0, "", true], [worker.m_global_rank, worker.m_host_id, worker.is_main]
    assert_equal CNTK.mpi_communicator.current_worker, worker
    worker.m_global_rank = 2
    refute worker.is_main
    refute_equal DistributedWorkerDescriptor.new, worker
  end

  def test_a_lone_process_is_its_own_only_worker
    workers = CNTK.mpi_communicator
    assert_equal [[1, 2]], workers.sub_group(workers.workers).aggregate([[1, 2]]).map(&:to_a)
    assert_equal [Dictionary.create(a: 1)], workers.gather({ a: 1 })
    assert_in_delta 0.1, step_of(4) { DistributedLearner.data_parallel(Learner.sgd(_1, 0.1)) }
    learner = CNTK.create_block_momentum_distributed_learner(workers, Learner.sgd([parameter(init: 0)], 0.1), 5, 100)
    assert_equal [5, workers], [learner.parallelization_after, learner.get_communicator]
  end
end
