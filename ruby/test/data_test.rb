# frozen_string_literal: true

require_relative "helper"

class DataTest < CNTKTest
  def test_shapes_list_the_outermost_axis_first_but_are_built_innermost_first
    shape = NDShape.new([2, 3, 4])
    assert_equal [[4, 3, 2], [2, 3, 4], 3, 24], [shape.to_a, shape.dimensions, shape.rank, shape.total_size]
    assert_equal [3, 2], shape.sub_shape(0, 2)
    assert_equal [6, 5, 4, 3, 2], shape.append_shape([6, 5]).to_a
    assert_equal shape, input_variable(shape).shape
    assert placeholder_variable.shape.is_unknown
  end

  def test_axes
    assert_equal Axis.new(-1), Axis.from_num(0)
    assert_equal [Axis.default_batch_axis, Axis.default_dynamic_axis], input_variable([1]).dynamic_axes
    assert_equal "time", input_variable([1], dynamic_axes: [*BATCH, Axis.new("time")]).dynamic_axes.last.name
    x = input_variable([2, 3])
    assert_equal [[2, 1], [1, 3], []], [Axis.new(0), 0, Axis.all_static_axes].map { reduce_sum(x, _1).shape.to_a }
  end

  def test_views_take_and_give_arrays_and_strings
    view = NDArrayView.new(DataType_Double, [2, 2], [0.1, 2, 3, 4], DeviceDescriptor.cpudevice, true)
    assert_equal [[0.1, 2], [3, 4]], view.to_a
    assert_equal view, NDArrayView.create(view.to_binary, shape: [2, 2], dtype: :double)
    assert_equal [1.5, 2].pack("e*"), NDArrayView.create([1.5, 2]).to_binary
    assert_fails(Error, "read-only") { view.set_value(0) }
    assert NDArrayView.new(DataType_Float, StorageFormat_SparseCSC, [2, 3], DeviceDescriptor.cpudevice).is_sparse
  end

  def test_aliases_share_their_numbers_and_clones_do_not
    view = NDArrayView.create([1, 2])
    same, copy, value = view.alias, view.deep_clone, Value.new(view)
    view.copy_from(NDArrayView.create([3, 4]))
    assert_equal [[3, 4], [1, 2], [3, 4]], [same, copy, value].map(&:to_a)
  end

  def test_a_parameters_view_is_the_parameter
    weights = parameter(init: [1, 2])
    before = weights.current_value_time_stamp
    weights.value.set_value(7)
    assert_equal [14, 14], (weights * 2).eval.to_a
    assert_operator weights.current_value_time_stamp, :>, before
    weights.set_value([5, 6].pack("e*"))
    assert_equal [5, 6], weights.value.to_a
  end

  def test_sequences_have_a_mask
    value = Value.create(input_variable([]), [[1], [2, 3]], [false, true])
    assert_equal [[[1], [2, 3]], [[1, 0], [2, 3]], 1], [value.to_a, value.data.to_a, value.masked_count]
    assert_equal [[MaskKind_Valid, MaskKind_Invalid], [MaskKind_SequenceBegin, MaskKind_Valid]], value.mask.to_a
    assert_equal value, Value.new(value.data, value.mask)

    mask = NDMask.new([2, 2])
    mask.invalidate_section([1, 0], [1, NDShape::Inferred_dimension])
    mask.mark_sequence_begin([0, 1])
    assert_equal value.mask, mask
  end

  def test_sparse_values
    words = input_variable([3], is_sparse: true)
    lookup = times(words, [[10], [20], [30]])
    assert_equal [[[30]], [[10], [20]]], lookup.eval(Value.one_hot([[2], [0, 1]], 3)).to_a
    assert_equal [[[70], [0]]], lookup.eval(Value.sparse([[{ 0 => 1, 2 => 2 }, {}]], 3)).to_a
  end

  def test_dictionaries_keep_their_types_through_a_file
    entries = { size: 1, int: -2, text: "é", list: [true, 0.5, nil], inner: { axis: Axis.new(0) } }
    entries[:shape] = NDShape.of([2, 3])
    Dictionary.create(entries.merge(array: NDArrayView.create([[1, 2]]))).save(path("d"))
    loaded = Dictionary.load(path("d"))
    assert_equal [DictionaryValue::Type_SizeT, DictionaryValue::Type_Int], %w[size int].map { loaded[_1].value_type }
    assert_equal [[1, 2]], loaded["array"].value.to_a
    entries.each { |key, value| assert_equal DictionaryValue.create(value), loaded[key] }
  end

  def test_everything_inspects_readably
    x = input_variable([2], name: "features", needs_gradient: true)
    f = relu(x)
    {
      x => "features", f => "ReLU", f.forward([1, 2], keep_for_backward: true).first => "ReLU", x.shape => "[2]",
      Value.new([1, 2]) => "[1.0, 2.0]", NDMask.new([1, 2]) => "[1, 2]", Axis.default_batch_axis => "Batch",
      Dictionary.create(a: 1) => "1", DeviceDescriptor.default_device => "CPU"
    }.each { |object, words| assert_includes object.inspect, words }
  end
end
