# frozen_string_literal: true

# ruby-cntk leaves some of CNTK's C++ functions and containers in view, under the names that SWIG gave them.
module CNTK
  StdVectorDictionaryValue = Class.new(Array)
  StdVectorPairVariableVariable = Class.new(Array)
  StdUSetVariable = Class.new(Set)
  StdUSetDistributedWorkerDescriptor = Class.new(Set)
  StdUMapVariableValue = Class.new(Hash) { def __set_nullptr__(variable) = store(variable, nil) }

  class << self
    # C++ is column-major, so its products have their operands the other way round.
    def __times__(right, left, *rest) = Ops.times(left, right, *rest)
    def __transpose_times__(right, left, *rest) = Ops.times_transpose(left, right, *rest)

    # The ops that take the same arguments in both: operands, then a name.
    Table.in("", "losses", "metrics").each do |op|
      options = op.parameters.reject { _1.required && _1.operand? }.map(&:name)
      next unless options == [:name] && op.name != :times_transpose

      define_method(op.name == :relu ? :__re_lu__ : :"__#{op.name}__") { |*arguments| op.call(*arguments) }
    end

    def __softmax__(x, name = "") = Ops.softmax(x, name:)
    def __combine__(...) = Ops.combine(...)

    %i[constant uniform bilinear].each do |name|
      define_method(:"#{name}_initializer") { |*arguments| Initializer.send(name, *arguments) }
    end

    %i[normal xavier glorot_uniform glorot_normal he_uniform he_normal].each do |name|
      define_method(:"#{name}_initializer") do |scale = 1, output_rank = nil, filter_rank = nil, seed = nil|
        Initializer.send(name, scale, output_rank:, filter_rank:, seed:)
      end
    end

    def random_initializer_with_rank(initializer, output_rank, filter_rank)
      Initializer.initializer_with_rank(initializer, output_rank:, filter_rank:)
    end

    instance_methods(false).grep(/initializer/).each { alias_method :"__#{_1}__", _1 }

    def __sgdlearner__(parameters, lr, options = AdditionalLearningOptions.new) = Learner.sgd(parameters, lr, options:)
    def __create_trainer__(model, loss, evaluation = nil, learners) = Trainer.new(model, loss, evaluation, learners)
    def __mpicommunicator__ = mpi_communicator
    def __quantized_mpicommunicator__(...) = quantized_mpi_communicator(...)
    def create_basic_training_session(...) = TrainingSession.new(...)

    %i[
      create_basic_training_session create_composite_minibatch_source set_max_num_cpu_threads get_max_num_cpu_threads
    ].each { alias_method :"__#{_1.to_s.sub('cpu_threads', 'cputhreads')}__", _1 }
  end
end
