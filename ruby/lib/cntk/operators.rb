# frozen_string_literal: true

module CNTK
  # The arithmetic of variables and functions. As in Numo, `*` is elementwise and `dot` is the matrix product.
  module Operators
    { "+": :plus, "-": :minus, "*": :element_times, "/": :element_divide, "**": :pow }.each do |operator, op|
      define_method(operator) { |other| Ops.public_send(op, self, Convert.operand(other, Convert.type_of(self))) }
    end

    def -@ = Ops.negate(self)
    def coerce(other) = [Convert.operand(other, Convert.type_of(self)), self]
    def reshape(*shape) = Ops.reshape(self, shape.flatten)
    def is_scalar = shape.rank.zero?

    # Two vectors give their inner product, of shape [1].
    def dot(other)
      other = Convert.operand(other, Convert.type_of(self))
      vectors = [shape, other.shape].all? { _1.rank == 1 && !_1.is_unknown }
      Ops.times(self, vectors ? other.reshape(-1, 1) : other)
    end
  end
end
