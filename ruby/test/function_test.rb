# frozen_string_literal: true

require_relative "helper"

class FunctionTest < CNTKTest
  def setup
    @x = input_variable([2], name: "x", needs_gradient: true)
    @w = parameter(init: [2, 3], name: "w")
    @f = element_times(@x, @w, name: "product")
  end

  def test_every_way_to_feed
    view = NDArrayView.create([1, 2])
    [{ @x => [1, 2] }, { "x" => [1, 2].pack("e*") }, view, [view]].each do |data|
      assert_equal [2, 6], @f.eval(data).to_a
    end
    assert_equal [1, 1, 2], @f.eval(x: [1, 2], remove_dynamic_axes: false).shape
    assert_equal [[[2, 6]], [[6, 12]]], @f.eval(Value.create(@x, [1, 2, 3, 4].pack("e*"))).to_a
  end

  def test_several_outputs_give_a_hash
    assert_equal({ @f.output => [2, 6], @x => [1, 2] }, combine([@f, @x]).eval([1, 2]).transform_values(&:to_a))
  end

  def test_backward_and_grad
    state, = @f.forward({ @x => [1, 2] }, @f.outputs, keep_for_backward: @f.outputs)
    gradients = @f.backward(state, { @f.output => [1, 10] }, [@x, @w])
    assert_equal [[2, 30], [1, 20]], gradients.values_at(@x, @w).map(&:to_a)
    assert_equal [1, 2], @f.grad([1, 2])[@w].to_a
  end

  def test_the_graph_can_be_walked
    assert_equal [[@x], [@w], VariableKind_Parameter], [@f.arguments, @f.parameters, @w.kind]
    assert_instance_of Parameter, @f.find_by_name("w")
    assert_equal "ElementTimes", relu(@f).find_by_name("product").op_name
    assert_equal 0.25, dropout(@f, 0.25).root_function.attributes["dropoutRate"].value
  end

  def test_clones
    shared, copied, frozen = [ParameterCloningMethod_Share, :clone, ParameterCloningMethod_Freeze].map { @f.clone(_1) }
    @w.set_value([0, 0])
    assert_equal [[0, 0], [2, 3], [2, 3]], [shared, copied, frozen].map { _1.eval([1, 1]).to_a }
    assert_empty frozen.parameters
    assert_equal [2, 3], copied.clone(:share, copied.arguments.first => constant([1, 1])).eval.to_a
  end

  def test_a_loop_closed_by_hand
    previous = placeholder_variable
    sum = (past_value(previous) + @x).then { _1.replace_placeholders(previous => _1.output) }
    assert_equal [[[1, 2], [4, 6]]], sum.eval([[1, 2], [3, 4]]).to_a
  end

  def test_models_come_back_from_files_bytes_and_dictionaries
    @f.save_model(path("m"))
    copies = [Function.load_model(path("m")), Marshal.load(Marshal.dump(@f)), Function.deserialize(@f.serialize)]
    copies.each { assert_equal [2, 6], _1.eval(x: [1, 2]).to_a }
    @w.set_value([0, 0])
    @f.restore_model(path("m"))
    assert_equal [2, 3], @w.value.to_a
  end

  def test_threads_share_a_function
    assert_equal [[2, 3], [4, 6]], [1, 2].map { |n| Thread.new { @f.eval([n, n]).to_a } }.map(&:value)
  end

  def test_a_long_call_lets_other_threads_run
    File.mkfifo(path("pipe"))
    loading = Thread.new { Function.load_model(path("pipe")) rescue $! }
    # This waits for the reader, who would never be met if it held the lock.
    File.open(path("pipe"), "wb").close
    assert_kind_of Error, loading.value
  end
end
