# frozen_string_literal: true

module CNTK
  # A MaskKind for each sequence and step of a padded batch. Offsets count as CNTK's C++ does: `[step, sequence]`.
  class NDMask
    extend Inspection
    shows :shape, :masked_count

    def self.of(rows) = new([rows.size, rows.fetch(0, []).size]).tap { _1.send(:kinds).replace(rows.flatten) }

    attr_reader :shape

    # All steps are valid at first.
    def initialize(shape, _device = nil)
      @shape = NDShape.of(shape)
      raise ArgumentError, "a mask has one or two axes, not shape #{@shape}" unless (1..2).cover?(@shape.rank)

      @kinds = Array.new(@shape.total_size, MaskKind_Valid)
    end

    def invalidate_section(offset, shape) = mark(MaskKind_Invalid, offset, shape)
    def mark_sequence_begin(offset, shape = [1]) = mark(MaskKind_SequenceBegin, offset, shape)
    def clear = mark(MaskKind_Valid, [0], shape)
    def masked_count = kinds.count(MaskKind_Invalid)
    def device = DeviceDescriptor.cpudevice

    def to_vec = kinds.dup
    def rows = Array.new(sequences) { |i| kinds[i * steps, steps] }
    def to_a = shape.rank == 1 ? to_vec : rows

    def to_narray
      raise Error, "to_narray needs the gem numo-narray; to_a does not" unless defined?(Numo::NArray)

      Numo::Int8.from_binary(kinds.pack("c*"), shape.to_a)
    end

    def alias = dup
    def deep_clone(_device = nil) = NDMask.new(shape).tap { _1.copy_from(self) }
    def ==(other) = other.is_a?(NDMask) && to_a == other.to_a

    def copy_from(source)
      given = Convert.expect(source, NDMask).shape
      raise ArgumentError, "shape #{given} cannot be copied to shape #{shape}" unless shape == given

      kinds.replace(source.to_vec)
      nil
    end

    private

    attr_reader :kinds

    def steps = shape[-1]
    def sequences = shape[-2] || 1

    def mark(kind, offset, section)
      starts, sizes = Convert.expect(offset, Array), NDShape.of(section).dimensions
      along, across = [steps, sequences].each_with_index.map do |limit, axis|
        start, size = Convert.expect(starts.fetch(axis, 0), Integer), sizes.fetch(axis, 1)
        range = start...(size == NDShape::InferredDimension ? limit : start + size)
        next range if start >= 0 && range.end <= limit

        raise ArgumentError, "a section of shape #{section} at #{offset} does not fit a mask of shape #{shape}"
      end
      across.each { |sequence| along.each { |step| kinds[sequence * steps + step] = kind } }
      nil
    end
  end
end
