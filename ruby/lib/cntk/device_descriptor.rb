# frozen_string_literal: true

module CNTK
  # The CPU or a GPU. A GPU is used only when asked for.
  class DeviceDescriptor
    class << self
      def cpudevice = new(nil)
      def gpudevice(id = 0) = new(id).tap { Native.check_gpu(id) }
      def all_devices = Native.all_devices
      def best_device = all_devices.first
      def default_device = Native.default_device
      alias use_default_device default_device
      alias cpu_device cpudevice
      alias gpu_device gpudevice

      def set_default_device(device)
        raise Error, "#{device.inspect} cannot be used" unless Native.try_set_default_device(device)
      end
    end

    # The GPU's index, or nil.
    attr_reader :gpu

    def initialize(gpu)
      @gpu = gpu && Convert.expect(gpu, Integer)
    end

    def id = gpu || 0
    def type = gpu ? DeviceKind_GPU : DeviceKind_CPU
    def ==(other) = other.is_a?(DeviceDescriptor) && gpu == other.gpu
    alias eql? ==
    def hash = [DeviceDescriptor, gpu].hash
    def inspect = "#<#{self.class} #{gpu ? "GPU[#{gpu}]" : 'CPU'}>"
  end
end
