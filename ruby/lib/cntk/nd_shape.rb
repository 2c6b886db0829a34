# frozen_string_literal: true

module CNTK
  # A shape. `to_a` lists it outermost first, as does every Array that stands for a shape. The constructor,
  # `dimensions` and `sub_shape` count as CNTK's C++ does, innermost first.
  class NDShape
    Inferred_dimension = InferredDimension = -1
    FreeDimension = -3

    # The shape whose `to_a` is `sizes`.
    def self.of(sizes) = new(Convert.list(sizes).reverse)
    def self.unknown = Unknown

    # Takes the dimensions, or their number and the size of each.
    def initialize(dimensions = [], size = InferredDimension)
      dimensions = Array.new(dimensions, size) if dimensions.is_a?(Integer)
      @dimensions = Convert.expect(dimensions, Array).map { Convert.expect(_1, Integer) }.freeze
    end

    Unknown = new([-2])

    def dimensions = @dimensions.dup
    alias reverse dimensions

    def to_a = @dimensions.reverse
    alias to_ary to_a

    def [](...) = to_a.[](...)
    def rank = @dimensions.size
    def is_unknown = self == Unknown
    def append_shape(outer) = NDShape.of(Convert.list(outer) + to_a)

    def total_size
      raise ArgumentError, "shape #{self} has no size, as it is not settled" if @dimensions.any?(&:negative?)

      @dimensions.inject(1, :*)
    end

    def sub_shape(from = 0, to = rank)
      to = [Convert.expect(to, Integer), rank].min
      raise ArgumentError, "shape #{self} has no axes #{from}...#{to}" unless (0..to).cover?(from)

      NDShape.new(@dimensions[from...to])
    end

    def ==(other) = other.respond_to?(:to_ary) && to_a == other.to_ary
    def eql?(other) = other.is_a?(NDShape) && self == other
    def hash = @dimensions.hash
    def inspect = to_a.inspect
    alias to_s inspect
  end
end
