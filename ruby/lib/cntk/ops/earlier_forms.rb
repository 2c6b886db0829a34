# frozen_string_literal: true

module CNTK
  # The ops that ruby-cntk calls in another way than the op table does. Each takes both ways.
  module Ops
    class << self
      private

      # Replaces an op by the block, which gets the table's entry before the arguments.
      def adapt(name, &form)
        entry = Table[name]
        [self, singleton_class].each { _1.remove_method(name) }
        define_method(name) { |*arguments, **keywords| Ops.instance_exec(entry, *arguments, **keywords, &form) }
        module_function name
      end

      # A convolution or pooling whose first `count` arguments are operands. `padding` lists the innermost axis first.
      def sliding(op, count, arguments, padding: nil, lower_pad: [0], upper_pad: [0], **options)
        options[:auto_padding] = Convert.list(padding).reverse unless padding.nil?
        pads = [lower_pad, upper_pad].map { Convert.list(_1) }
        return op.call(*arguments, **options) if pads.flatten.all?(0)

        like = op.call(*Array.new(count) { placeholder_variable }, *arguments.drop(count), **options)
        Native::Op.with_pads(like, Convert.operands(arguments.first(count)), *pads)
      end

      # From (x, y, width, height) as shares of the image to (left, top, right, bottom) in pixels.
      def corners(regions, image)
        pixels = round(reshape(regions, [-1, 4]) * (image.shape.to_a.last(2).reverse * 2))
        origin = slice(pixels, 1, 0, 2)
        splice([origin, origin + element_max(slice(pixels, 1, 2, 4), 1) - 1])
      end
    end

    %i[
      plus minus element_times element_divide log_add_exp equal not_equal less less_equal greater greater_equal
      cosine_distance binary_cross_entropy squared_error
    ].each do |name|
      adapt(name) do |op, *arguments, **options|
        op.parameters.first(2).zip(%w[x y]).each_with_index do |(parameter, label), place|
          arguments[place] ||= placeholder_variable(name: label) unless options.key?(parameter.name)
        end
        op.call(*arguments, **options)
      end
    end

    adapt(:dropout) { |op, *arguments, **options| op.call(*arguments, **options.transform_keys(rate: :dropout_rate)) }

    adapt(:cross_entropy_with_softmax) do |op, *arguments, **options|
      op.call(*arguments, **(arguments.size > 2 ? options : { axis: 0, **options }))
    end

    # (x, axis1 = 0, axis2 = 1, name), or the table's permutation.
    adapt(:transpose) do |op, *arguments, **options|
      (arguments[1].is_a?(Array) || options.key?(:perm) ? op : Table[:swapaxes]).call(*arguments, **options)
    end

    # (left, right, output_rank = 1, name)
    adapt(:times_transpose) do |op, *arguments, **options|
      rank = arguments[2].is_a?(Integer) ? arguments.delete_at(2) : options.delete(:output_rank)
      raise ArgumentError, "times_transpose: output_rank must be 1, not #{rank}" unless [nil, 1].include?(rank)

      op.call(*arguments, **options)
    end

    # (x, shape, begin_axis, end_axis, name), where Axis objects count from the innermost.
    adapt(:reshape) do |op, *arguments, **options|
      if arguments[2].is_a?(Axis)
        borders = [arguments[3] || Axis.end_static_axis, arguments[2]].map { reverse_reshape_axis(_1) }
        arguments[2, 2] = borders.map { _1 == Axis.end_static_axis ? _1 : _1.static_axis_index }
      end
      op.call(*arguments, **options)
    end

    # (kernel:, input:, strides:, sharing:, padding: [false], lower_pad:, upper_pad:, ...)
    adapt(:convolution) do |op, *arguments, **options|
      if options.key?(:kernel) || options.key?(:input)
        arguments.unshift(options.delete(:kernel), options.delete(:input))
        options[:padding] ||= [false] unless options.key?(:auto_padding)
      end
      sliding(op, 2, arguments, **options)
    end

    adapt(:pooling) { |op, *arguments, **options| sliding(op, 1, arguments, **options) }
    adapt(:unpooling) { |op, *arguments, **options| sliding(op, 2, arguments, **options) }

    # (x, rois, shape, name): max pooling of regions that are given as shares of the image.
    adapt(:roipooling) do |op, *arguments, **options|
      next op.call(*arguments, **options) unless arguments[2].respond_to?(:to_ary)

      image, regions = convert_to_variable(*arguments.shift(2))
      shape = arguments.shift
      image = reshape(image, [-1, *image.shape.to_a.last(2)]) unless image.shape.rank == 3
      op.call(image, corners(regions, image), :max, shape, 1, *arguments, **options)
    end

    # (x, scale:, bias:, mean:, variance:, spatial: false, ...)
    adapt(:batch_normalization) do |op, *arguments, **options|
      options = options.transform_keys(mean: :running_mean, variance: :running_inv_std)
      op.call(*arguments, **(arguments.size > 5 ? options : { spatial: false, **options }))
    end
  end
end
