# frozen_string_literal: true

module CNTK
  # What `forward` keeps for `backward`.
  class BackPropState
    extend Inspection
    shows :function, :device

    # `saved_forward_prop_values` are the results of `forward`.
    attr_reader :function, :device, :saved_forward_prop_values, :native

    def initialize(function, device, values, native)
      @function = function
      @device = device || DeviceDescriptor.default_device
      @saved_forward_prop_values = values
      @native = native
    end
  end

  # Running a function. `arguments` is a Hash from inputs, or their names, to data; or the data of the only input.
  #
  # A result has its dynamic axes first. With `remove_dynamic_axes`, one whose shape begins with [1, 1] loses them.
  class Function
    # The Value of the only output, or a Hash of several. `outputs` may name any variables of the graph.
    def eval(arguments = nil, outputs: [], device: nil, remove_dynamic_axes: true, **named)
      _, values = forward(arguments, outputs, device:, remove_dynamic_axes:, **named)
      values.one? ? values.values.first : values
    end

    # Fills in the Values of the Hash `outputs`, and returns it.
    def evaluate(arguments, outputs = {}, device = nil)
      outputs.update(forward(arguments, Convert.expect(outputs, Hash).keys, device:, remove_dynamic_axes: false).last)
    end

    # A BackPropState, if `keep_for_backward` names the outputs from which `backward` will start, and a Hash of Values.
    def forward(arguments = nil, outputs = [], keep_for_backward: [], device: nil, remove_dynamic_axes: true, **named)
      feed = Convert.feed(arguments, named) { self.arguments }
      wanted = Convert.variables(outputs).then { _1.empty? ? self.outputs : _1 }
      kept = keep_for_backward == true ? wanted : Convert.variables(keep_for_backward || [])
      return [nil, results(wanted, native_eval(feed, wanted, device), remove_dynamic_axes)] if kept.empty?

      tensors, state = native_forward(feed, wanted, kept, device)
      values = results(wanted, tensors, remove_dynamic_axes)
      [BackPropState.new(self, device, values, state), values]
    end

    # A Hash with the gradient of each of `variables`, from a Hash with those of the outputs that `forward` kept.
    def backward(state, root_gradients, variables, remove_dynamic_axes: true)
      roots, wanted = Convert.feed(root_gradients, {}) { outputs }, Convert.variables(variables)
      gradients = native_backward(Convert.expect(state, BackPropState).native, roots, wanted, state.device)
      results(wanted, gradients, remove_dynamic_axes)
    end

    # A Hash with the gradient, for each of `wrt`, of the sum of the output. By default they are all that need one.
    def grad(arguments = nil, wrt: inputs.select(&:needs_gradient), device: nil, remove_dynamic_axes: true, **named)
      feed, wanted = Convert.feed(arguments, named) { self.arguments }, Convert.variables(wrt)
      results(wanted, native_grad(feed, wanted, device), remove_dynamic_axes)
    end

    # Fills in the Values of the Hash `gradients`, and returns it.
    def gradients(arguments, gradients, device = nil)
      gradients.update(grad(arguments, wrt: Convert.expect(gradients, Hash).keys, device:, remove_dynamic_axes: false))
    end

    private

    def results(variables, tensors, remove_dynamic_axes)
      variables.zip(tensors).to_h do |variable, tensor|
        shape = tensor.shape
        axes = remove_dynamic_axes && shape.first(2) == [1, 1] ? variable.dynamic_axes.size : 0
        [variable, Value.of(axes.between?(1, shape.size - 1) ? tensor.reshape(shape.drop(axes)) : tensor)]
      end
    end
  end
end
