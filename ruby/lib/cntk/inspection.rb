# frozen_string_literal: true

module CNTK
  # For a class to extend: `shows :name` makes `inspect` list what these methods return.
  module Inspection
    private

    def shows(*names)
      define_method(:inspect) { "#<#{self.class} #{names.map { "#{_1}=#{send(_1).inspect}" }.join(', ')}>" }
    end
  end
end
