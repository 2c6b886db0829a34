# frozen_string_literal: true

module CNTK
  # An axis. An Integer that stands for one counts from the outermost, as does `from_num`. `Axis.new(n)` and
  # `static_axis_index` count as CNTK's C++ does, from the innermost.
  class Axis
    BATCH = "defaultBatchAxis"
    private_constant :BATCH

    class << self
      def from_num(number)
        return all_static_axes if number.nil?
        return number if number.is_a?(Axis)
        raise ArgumentError, "expected an Axis or an Integer, found #{number.class}" unless number.is_a?(Integer)

        from_key(number)
      end

      def from_key(key) = allocate.tap { _1.instance_variable_set(:@key, key) }
      def all_static_axes = from_key(:all_static)
      def all_axes = from_key(:all)
      def end_static_axis = from_key(:end_static)
      def default_batch_axis = new(BATCH)
      def default_dynamic_axis = new("defaultDynamicAxis")
      def default_input_variable_dynamic_axes = [default_dynamic_axis, default_batch_axis]
      def unknown_dynamic_axes = [new("UnknownAxes")]
    end

    # What the extension knows the axis by: its index from the outermost, its name, or a Symbol.
    attr_reader :key

    def initialize(index_or_name, ordered = true)
      @key = index_or_name.is_a?(Integer) ? -index_or_name - 1 : -Convert.expect(index_or_name, Integer, String)
      @unordered = !ordered
    end

    def is_dynamic_axis = key.is_a?(String)
    def is_static_axis = key.is_a?(Integer) || key == :end_static
    def is_ordered = !@unordered && key != BATCH
    def name = key.is_a?(Integer) ? "staticAxisIdx=#{static_axis_index}" : key.to_s

    def static_axis_index(_checked = true)
      return 2**31 - 2 if key == :end_static
      raise ArgumentError, "#{name} is not a static axis" unless key.is_a?(Integer)

      -key - 1
    end

    def ==(other) = other.is_a?(Axis) && key == other.key
    alias eql? ==
    def hash = key.hash
    def inspect = "#<#{self.class} #{name}>"
  end
end
