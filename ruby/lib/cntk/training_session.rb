# frozen_string_literal: true

module CNTK
  # A whole run of training. A subclass may override the `on_` methods. Frequencies are in samples; nil or 0 is never.
  class TrainingSession
    extend Inspection
    shows :trainer, :source

    # The optional arguments in their order, with their defaults. Each is a keyword too.
    OPTIONS = {
      checkpoint_frequency: nil, checkpoint_file: nil,
      cross_validation_source: nil, cross_validation_size: nil, cross_validation_frequency: nil,
      restore: true, keep_checkpoints: false, max_samples: nil, progress_frequency: nil
    }.freeze
    NO_LIMIT = 2**64 - 1
    private_constant :OPTIONS, :NO_LIMIT

    attr_reader :source, :trainer

    # `inputs` is a Hash from each variable to its stream, or the stream's name. A size is a number or a schedule.
    def initialize(source, trainer, inputs, minibatch_size, *ordered, **named)
      unknown = named.keys - OPTIONS.keys
      raise ArgumentError, "unknown keywords: #{unknown}; there are #{OPTIONS.keys}" if unknown.any?
      raise ArgumentError, "#{4 + ordered.size} arguments are too many" if ordered.size > OPTIONS.size

      @source = Convert.expect(source, MinibatchSource)
      @trainer = Convert.expect(trainer, Trainer)
      @inputs = Convert.expect(inputs, Hash).map do |variable, stream|
        [Variable.new(variable), source.stream_info(stream).name]
      end
      @sizes = MomentumSchedule.native(minibatch_size)
      @options = OPTIONS.merge(OPTIONS.keys.first(ordered.size).zip(ordered).to_h, named)
    end

    # Trains until the data ends, `max_samples` have been seen, or a hook says so. Ctrl-C ends it between minibatches.
    def train(device = nil)
      training = [source.native, @sizes, @options[:max_samples] || NO_LIMIT, period(:progress_frequency)]
      hooks = ->(name, arguments) { Thread.handle_interrupt(Object => :immediate) { send(name, *arguments) } }
      # An exception must not be raised at the moment when the extension takes over from a hook.
      Thread.handle_interrupt(Object => :never) do
        Native.run_session(trainer.native, @inputs, training, checkpoints, validation, hooks, device)
      end
    end

    # Takes the trainer and the source to a checkpoint that a session saved.
    def restore_from_checkpoint(path)
      raise Error, "#{path}: there is no such checkpoint" unless File.exist?(path)

      Native.restore_session(trainer.native, source.native, path)
    end

    # The size of the next minibatch.
    def get_minibatch_size = @sizes.at(trainer.native.seen[@sizes.is_sweep_based ? 1 : 0]).to_i

    def on_minibatch_start; end
    def on_minibatch_end; end
    def on_progress(_index); end
    def on_checkpoint_start(_index); end
    def on_checkpoint_end(_index); end
    def on_cross_validation_start(_index); end

    # Returning :stop ends the training.
    def on_cross_validation_end(_index, _average_error, _samples, _minibatches); end

    private

    def stop_after_validation?(*result) = on_cross_validation_end(*result) == :stop
    def period(option) = (@options[option] unless @options[option].eql?(0))

    def checkpoints
      path, *flags = @options.values_at(:checkpoint_file, :restore, :keep_checkpoints)
      return [path, period(:checkpoint_frequency), *flags] unless path.to_s.empty?

      raise ArgumentError, "a checkpoint_frequency needs a checkpoint_file" if period(:checkpoint_frequency)
    end

    # Without a frequency, validation comes once, at the end.
    def validation
      held_out, size, frequency = %w[source size frequency].map { @options[:"cross_validation_#{_1}"] }
      return if held_out.nil? || frequency.eql?(0)

      sizes = size ? MomentumSchedule.native(size) : @sizes
      [Convert.expect(held_out, MinibatchSource).native, sizes, frequency || NO_LIMIT]
    end
  end
end
