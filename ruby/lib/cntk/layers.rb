# frozen_string_literal: true

module CNTK
  # Every layer, as a module function with the options of the layer table. `Ops.help(:lstm)` describes one.
  #
  # Where a layer takes a function, a Proc, a block or the name of an op does too.
  module Layers
    Table.in("layers").each do |layer|
      layer.define(self, aliases: { use_bias: :bias, dtype: :data_type })
      next unless Ops.method_names.include?(layer.name)

      # Where both modules are included, in either order, the name is the op's.
      remove_method(layer.name)
      private(define_method(layer.name) do |*arguments, **keywords|
        (is_a?(Ops) ? Ops : Layers).public_send(layer.name, *arguments, **keywords)
      end)
    end

    table_dense = method(:dense)
    [self, singleton_class].each { _1.remove_method(:dense) }

    # `input_shape` settles the shape of the weights at once.
    module_function(define_method(:dense) do |*arguments, input_shape: nil, **options|
      next table_dense.(*arguments, **options) unless input_shape

      shape = NDShape.of(input_shape)
      layer = table_dense.(*arguments, input_rank: shape.rank, **options)
      shape.to_a.all?(&:positive?) ? layer.(Ops.placeholder_variable(shape:, name: "x")) : layer
    end)
  end
end
