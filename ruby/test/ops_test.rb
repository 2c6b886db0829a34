# frozen_string_literal: true

require_relative "helper"

class OpsTest < CNTKTest
  def test_operators_take_numbers_and_arrays_on_either_side
    x = input_variable([2], dtype: DataType_Double)
    assert_equal [0.1 * 3 - 1, 0.1 * 4 - 2], (0.1 * x - [1, 2]).eval(x => [3, 4]).to_a
    assert_close [-1, -0.25], (-(1 / x)**2).eval([1, 2])
    assert_equal [11], x.dot([1, 2]).eval([3, 4]).to_a
  end

  def test_options_go_by_position_or_keyword_and_a_name_may_come_last
    x = input_variable([2, 3])
    assert_equal [2], reduce_max(x, axis: 1, keepdims: false).shape
    named = reduce_max(x, 1, "largest")
    assert_equal [[2, 1], "largest"], [named.shape.to_a, named.name]
    assert_equal "n", classification_error(x, x, -1, top_n: 1, name: "n").name
  end

  def test_an_op_without_operands_is_a_function_to_compose
    assert_close [0, Math.log(3)], (relu >> ->(x) { x + 1 } >> :log).(input_variable([2])).eval([-1, 2])
    assert_equal [3], minus.(constant([5]), constant([2])).eval.to_a
    assert_equal [9], (square << negate).(constant([3])).eval.to_a
  end

  def test_every_op_of_the_table_is_there
    assert_operator Ops.method_names.size, :>, 130
    assert_includes Ops.help(:sequence_where), "where(condition, name:)"
    assert_equal [2, 2], random_normal([2, 2], seed: 1).eval.shape
    assert_equal [[3], [4]], Sequence.last(input_variable([1])).eval([[[1], [3]], [[4]]]).to_a
  end

  def test_axes_in_the_earlier_forms
    x = constant([[1, 2, 3], [4, 5, 6]])
    assert_equal [[1, 4], [2, 5], [3, 6]], transpose(x).eval.to_a
    assert_equal [3, 2], transpose(x, [1, 0]).shape
    assert_equal [[2], [5]], slice(x, 1, 1, 2).eval.to_a
    assert_equal [4, 3], splice([x, x], 0).shape
    assert_equal [2, 3, 1], reshape(x, [3, 1], Axis.new(0), Axis.new(1)).shape
    assert_equal [[14, 32], [32, 77]], times_transpose(x, x, 1).eval.to_a
  end

  def test_windows_in_the_earlier_forms
    image = input_variable([1, 2, 2])
    run = ->(f) { f.eval([[[1, 2], [3, 4]]]).to_vec }
    kernel = constant([[[[1, 10]]]])
    assert_equal [21, 43], run.(convolution(kernel:, input: image))
    assert_equal [10, 21, 30, 43], run.(convolution(kernel:, input: image, lower_pad: [0, 0, 1]))
    assert_equal [2.5], run.(pooling(image, :average, [2, 2]))
    assert_equal [0, 0, 0, 4], run.(unpooling(pooling(image, PoolingType_Max, [2, 2]), image, :max, [2, 2]))
    assert_equal [2, 4], run.(roipooling(image, [0.5, 0, 0.5, 1], [2, 1]))
  end

  def test_batch_normalization_takes_keywords
    y = batch_normalization(input_variable([1]), scale: 2, bias: 1, mean: 3, variance: 16, epsilon: 0)
    assert_close [3], y.eval([7])
  end

  def test_layers_infer_their_sizes_and_share_their_parameters
    layer = dense([2], init: 1, init_bias: -2.5, activation: :relu)
    one, other = Array.new(2) { layer.(input_variable([3])) }
    assert_equal [0.5, 0.5], one.eval([1, 1, 1]).to_a
    assert_equal one.parameters, other.parameters
    assert_equal [[3, 2]], dense([2], input_shape: [3], use_bias: false).parameters.map(&:shape)
    assert_equal "Dropout", dropout(one, 0.5).root_function.op_name
    assert_equal 1, Layers.dropout(0.5).placeholders.size
  end

  def test_a_block_is_a_recurrent_cell_whose_state_carries_over
    x = input_variable([])
    sums = recurrence { |sum, step| sum + step }.(x)
    assert_equal [[1, 3], [5]], sums.eval([[1, 2], [5]]).to_a
    assert_equal [[13], [10]], sums.eval(Value.create(x, [[10], [10]], [false, true])).to_a
  end

  def test_initializers_are_seeded_and_scaled
    draw = ->(init) { parameter(shape: [2, 2], init:).value.to_vec }
    assert_equal draw.(Initializer.he_normal(seed: 3)), draw.(CNTK.he_normal_initializer(1, nil, nil, 3))
    refute_equal draw.(Initializer.glorot_uniform), draw.(Initializer.glorot_uniform)
    assert_operator draw.(Initializer.uniform(0.01)).map(&:abs).max, :<=, 0.01
  end
end
