# frozen_string_literal: true

module CNTK
  # Every op, as a module function with the parameters of the op table. `Ops.help(:times)` describes one.
  #
  # This file adds the variables, and ruby-cntk's forms of some ops.
  module Ops
    # The ops along a sequence.
    module Sequence
      Table.in("sequence").each { _1.define(self) }
    end

    Table.in("", "losses", "metrics").each { _1.define(self) }
    Table.in("random").each { _1.define(self, as: :"random_#{_1.name}") }
    Table.in("sequence").each { _1.define(self, aliases: { init: :initial_state }) if _1.name.end_with?("_value") }

    class << self
      def method_names = private_instance_methods(false)

      # The parameters and the description of an op or layer.
      def help(name)
        entries = Table.all.select { [_1.name, :"#{_1.op.namespace}_#{_1.name}"].include?(:"#{name}") }
        raise ArgumentError, "there is no op or layer #{name.inspect}" if entries.empty?

        entries.map do |entry|
          parameters = entry.parameters.map { _1.required ? _1.name : "#{_1.name}:" }
          "#{entry.op.namespace} #{entry.name}(#{parameters.join(', ')})\n#{entry.op.doc}".lstrip
        end.join("\n\n")
      end

      def convert_to_one_variable(object, dtype = nil) = Convert.operand(object, Convert.data_type(dtype))

      def convert_to_variable(*objects)
        variables = objects.map { Convert.operand(_1, Convert.widest_type(objects)) }
        objects.one? ? variables.first : variables
      end

      def convert_to_pooling_type(type)
        return type if type.is_a?(Integer)

        %i[max average].index(type) || raise(ArgumentError, "the pooling type is :max or :average, not #{type.inspect}")
      end

      # A class of Numo's or, without Numo, a DataType.
      def highest_precision_type(*objects)
        double = Convert.widest_type(objects) == DataType_Double
        return double ? Numo::DFloat : Numo::SFloat if defined?(Numo::NArray)

        double ? DataType_Double : DataType_Float
      end

      def reverse_dynamic_axes(axes) = Convert.list(axes).map { Convert.expect(_1, Axis) }.reverse

      # The same border between two axes, counted from the other end.
      def reverse_reshape_axis(axis)
        axis = Axis.new(axis) unless axis.is_a?(Axis)
        return Axis.new(0) if axis == Axis.end_static_axis

        axis.static_axis_index.zero? ? Axis.end_static_axis : Axis.new(-axis.static_axis_index)
      end
    end
  end
end

require_relative "ops/variables"
require_relative "ops/earlier_forms"
