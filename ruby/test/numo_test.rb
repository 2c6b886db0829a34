# frozen_string_literal: true

require_relative "helper"

class NumoTest < CNTKTest
  def test_numo_arrays_go_in_and_out
    skip "numo-narray is not installed" unless defined?(Numo::NArray)

    x = input_variable([2, 2], dtype: Numo::DFloat)
    data = Numo::DFloat[[0.1, 2], [3, 4]]
    assert_equal data * 2, (x * 2).eval(x => data).to_narray
    assert_equal [[1, 3], [2, 4]], constant(Numo::Int32[[1, 2], [3, 4]].transpose).value.to_a
    assert_equal [], constant(2).value.to_narray.shape
    sequences = Value.create(input_variable([]), [Numo::SFloat[1, 2], Numo::SFloat[3]])
    assert_equal Numo::Int8[[2, 1], [2, 0]], sequences.mask.to_narray
  end

  def test_without_numo_the_error_says_what_to_use
    skip "numo-narray is installed" if defined?(Numo::NArray)

    assert_fails(Error, "to_a") { Value.new([1]).to_narray }
  end
end
