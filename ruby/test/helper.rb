# frozen_string_literal: true

require "cntk"
require "minitest/autorun"
require "tmpdir"

# With GC_STRESS set, Ruby collects garbage at every allocation of every test.
class CNTKTest < Minitest::Test
  include CNTK
  include CNTK::Ops
  include CNTK::Layers

  BATCH = [CNTK::Axis.default_batch_axis].freeze
  # 1 asks for minor collections. They free what the extension has just made, and full ones would take minutes.
  STRESS = ENV.key?("GC_STRESS") && 1

  def before_setup = GC.stress = STRESS

  def after_teardown
    GC.stress = false
    FileUtils.remove_entry(@folder) if @folder
  end

  def path(name) = File.join(@folder ||= Dir.mktmpdir, name)

  def assert_close(expected, value)
    assert_equal expected.size, value.to_vec.size
    expected.zip(value.to_vec) { |want, got| assert_in_delta want, got, 1e-5 }
  end

  def assert_fails(error, words, &) = assert_includes(assert_raises(error, &).message, words)

  # Six samples: x counts up, and y is twice as much.
  def doubling_source(**settings)
    File.write(path("data.ctf"), (1..6).map { "|x #{_1} |y #{2 * _1}\n" }.join)
    input = { x: { dim: 1, format: :dense }, y: { dim: 1, format: "dense" } }
    deserializers = { type: "CNTKTextFormatDeserializer", file: path("data.ctf"), input: }
    CNTK.create_composite_minibatch_source(deserializers:, randomize: false, **settings)
  end

  # A trainer of `slope * x` towards `y`, whose learner the block makes.
  def slope_trainer
    @x, @y = %w[x y].map { input_variable([1], name: _1) }
    @slope = parameter(shape: [1], init: 0)
    model = @x * @slope
    learner = block_given? ? yield([@slope]) : Learner.sgd([@slope], 0.01)
    Trainer.create(model:, loss: squared_error(model, @y), evaluation: abs(model - @y), learners: [learner])
  end
end
