# frozen_string_literal: true

require_relative "helper"

class BadInputTest < CNTKTest
  def setup = @x = input_variable([2], name: "x")

  def test_wrong_counts_and_keywords
    assert_fails(ArgumentError, "relu: wrong number of arguments") { relu(@x, "a", "b") }
    assert_fails(ArgumentError, "times: argument 'right' is missing") { times(@x) }
    assert_fails(ArgumentError, "unknown keyword: :axes") { softmax(@x, axes: 0) }
    assert_fails(ArgumentError, "'axis' is given twice") { softmax(@x, 0, axis: 0) }
    assert_fails(ArgumentError, "given 1, expected 0") { @x.name(1) }
    assert_fails(ArgumentError, "l3_weight") { Learner.sgd([parameter(init: 0)], 0.1, l3_weight: 1) }
  end

  def test_wrong_types
    assert_fails(ArgumentError, "relu: argument 'x'") { relu("x") }
    assert_fails(TypeError, "top_k: argument 'k': expected an Integer, found Float") { top_k(@x, 1.5) }
    assert_fails(TypeError, "String") { input_variable(["2"]) }
    assert_fails(TypeError, "argument 'lr'") { Learner.sgd([parameter(init: 0)], "fast") }
    assert_fails(TypeError, "DeviceDescriptor") { relu(@x).eval([1, 2], device: :gpu) }
    assert_fails(TypeError, "Variable") { Parameter.new(@x) }
    assert_raises(TypeError) { Function.new }
  end

  def test_bad_data
    f = relu(@x)
    assert_fails(TypeError, "item 1: expected a number, found NilClass") { f.eval([1, nil]) }
    assert_fails(ArgumentError, "ragged") { constant([[1, 2], [3]]) }
    assert_fails(ArgumentError, "5 bytes") { f.eval("12345") }
    assert_fails(ArgumentError, "3 numbers do not make samples") { f.eval([1, 2, 3].pack("e*")) }
    assert_fails(ArgumentError, "the batch is empty") { f.eval([]) }
    assert_fails(ArgumentError, "0 inputs are called 'y'") { f.eval(y: [1, 2]) }
    assert_fails(ArgumentError, "index 3") { Value.one_hot([3], 3) }
  end

  def test_what_holds_itself
    assert_fails(ArgumentError, "nested more than") { constant([].tap { _1 << _1 }) }
    assert_fails(ArgumentError, "nested more than") { Dictionary.create({}.tap { _1[:own] = _1 }) }
  end

  def test_the_engines_errors_keep_their_messages
    assert_fails(Error, "sizes 2 and 3") { @x + input_variable([3]) }
    assert_fails(ArgumentError, "no value was given for") { relu(@x).eval }
    assert_fails(Error, "absent.model") { Function.load_model(path("absent.model")) }
    assert_fails(Error, "out of memory") { NDArrayView.new(DataType_Float, StorageFormat_Dense, [2**29, 2**29]) }
    assert_fails(ArgumentError, "-1 is out of range") { doubling_source.next_minibatch(-1) }
    assert_operator Error, :<, RuntimeError
  end
end
