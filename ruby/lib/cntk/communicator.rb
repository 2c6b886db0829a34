# frozen_string_literal: true

module CNTK
  class << self
    # All the processes that `mpiexec` started, or this one alone.
    def mpi_communicator = DistributedCommunicator.new

    # The same workers, who quantise their gradients to so many `bits`.
    def quantized_mpi_communicator(zero_threshold = true, quantize_own_stripe = true, bits = 1)
      native = Native::Communicator.world.quantized(zero_threshold, quantize_own_stripe, bits)
      QuantizedDistributedCommunicator.new(native)
    end
  end

  # One process of a job.
  class DistributedWorkerDescriptor
    extend Inspection
    shows :m_global_rank, :m_host_id

    attr_reader :m_global_rank, :m_host_id
    alias global_rank m_global_rank
    alias host_id m_host_id

    def initialize(global_rank = 0, host_id = "")
      self.m_global_rank = global_rank
      self.m_host_id = host_id
    end

    def m_global_rank=(rank)
      raise ArgumentError, "a rank cannot be #{rank}" if Convert.expect(rank, Integer).negative?

      @m_global_rank = rank
    end

    def m_host_id=(host)
      @m_host_id = -Convert.expect(host, String)
    end

    def is_main = m_global_rank.zero?

    # As in CNTK, the rank alone tells workers apart.
    def ==(other) = other.is_a?(DistributedWorkerDescriptor) && m_global_rank == other.m_global_rank
    alias eql? ==
    def hash = m_global_rank.hash
  end

  # A group of workers, who must all make the same calls in the same order.
  #
  # Methods return their results, and also put them in the Array `outputs` as CNTK's do. All workers get them, whichever
  # the last argument names.
  class DistributedCommunicator
    extend Inspection
    shows :rank, :size

    # Waits for all workers and ends MPI, as leaving the program does.
    def self.finalize = Native::Communicator.finalize

    # Without this, the others would wait for a worker that an exception has ended.
    at_exit do
      failed = $!.is_a?(SystemExit) ? !$!.success? : $!
      Native::Communicator.abort("#{$!.class}: #{$!.message.scrub}") if failed
    end

    attr_reader :native

    def initialize(native = Native::Communicator.world)
      @native = Convert.expect(native, Native::Communicator)
    end

    def workers = native.workers.map { DistributedWorkerDescriptor.new(*_1) }
    def current_worker = workers[rank]

    # This worker's place among `workers`.
    def rank = native.rank
    def size = native.workers.size
    def is_main = rank.zero?
    def barrier = native.barrier

    def sub_group(members)
      members = Convert.list(members).map { Convert.expect(_1, DistributedWorkerDescriptor) }
      self.class.new(native.sub_group(members.map { [_1.m_global_rank, _1.m_host_id] }))
    end

    # The sum of each array over all workers.
    def aggregate(values, outputs = [], _workers = nil) = fill(outputs, native.aggregate(tensors(values)))
    def aggregate_in_place(views, _workers = nil) = overwrite(views) { aggregate(views) }

    # Each array of all workers, joined along its first axis.
    def concatenate(values, outputs = [], _workers = nil)
      fill(outputs, tensors(values).map { native.concatenate(_1) })
      values.first.is_a?(Value) ? outputs.map! { Value.new(_1) } : outputs
    end

    # Every worker's Dictionary on the main worker, and none on the others.
    def gather(dictionary, outputs = [], _workers = nil)
      Convert.expect(outputs, Array).replace(native.gather(Dictionary.new(dictionary).native).map { Dictionary.of(_1) })
    end

    # The main worker's Dictionary.
    def broadcast(dictionary) = Dictionary.of(native.broadcast(Dictionary.new(dictionary).native))

    private

    def tensors(values) = Convert.expect(values, Array).map { Convert.tensor(_1) }
    def fill(outputs, tensors) = Convert.expect(outputs, Array).replace(tensors.map { NDArrayView.of(_1) })

    def overwrite(views)
      Convert.expect(views, Array).each { Convert.expect(_1, NDArrayView, Value) }
      views.zip(yield) { |view, sum| view.copy_from(sum) }
    end
  end

  # Workers who quantise what they add up. `residues` starts empty, and carries what one call has lost over to the
  # next. It holds those of the stripes too, so CNTK's arguments for them stay as they are.
  class QuantizedDistributedCommunicator < DistributedCommunicator
    def quantized_aggregate(values, residues = [], _stripes = [], outputs = [], new_residues = residues, *_rest)
      sums, left = native.quantized_aggregate(tensors(values), tensors(residues))
      fill(new_residues, left)
      fill(outputs, sums)
    end

    def quantized_aggregate_in_place(views, residues = [], _stripes = [], _workers = nil)
      overwrite(views) { quantized_aggregate(views, residues) }
    end
  end
end
