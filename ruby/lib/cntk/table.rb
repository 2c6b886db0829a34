# frozen_string_literal: true

module CNTK
  # One entry of the tables of ops and layers, which takes its arguments by position or by keyword.
  class Table
    Parameter = Struct.new(:name, :kind, :list, :required) do
      def operand? = kind == "Operand"
    end

    def self.snake_case(name) = name.gsub(/(?<=[a-z])(?=[A-Z])/, "_").downcase.to_sym
    def self.all = @all ||= Native::Op.all.map { new(_1) }
    def self.in(*namespaces) = all.select { namespaces.include?(_1.op.namespace) }
    def self.[](name) = self.in("", "losses", "metrics").find { _1.name == name }

    attr_reader :op, :name, :parameters

    def initialize(op)
      @op = op
      @name = Table.snake_case(op.name)
      @parameters = op.parameters.map { |name, *rest| Parameter.new(Table.snake_case(name), *rest) }
      operands = @parameters.select { _1.required && _1.operand? }
      @open = operands.one? && !operands.first.list ? operands.map(&:name) : []
    end

    # Makes this a module function of `target`. `aliases` maps other keywords to those of the table.
    def define(target, as: name, aliases: {})
      entry = self
      target.define_method(as) do |*arguments, **keywords, &block|
        entry.call(*arguments, *block, **keywords.transform_keys(aliases))
      end
      target.send(:module_function, as)
    end

    # An op with one operand takes a placeholder if that is left out.
    def call(*arguments, **keywords)
      given = bind(arguments, keywords)
      @open.each { given[_1] ||= Ops.placeholder_variable(name: "x") }
      missing = parameters.find { _1.required && given[_1.name].nil? }
      raise ArgumentError, "#{name}: argument '#{missing.name}' is missing" if missing

      type = Convert.widest_type(parameters.select(&:operand?).flat_map { _1.list ? given[_1.name] : [given[_1.name]] })
      op.call(parameters.map do |parameter|
        Convert.within("#{name}: argument '#{parameter.name}'") { convert(parameter, given[parameter.name], type) }
      end)
    end

    private

    def bind(arguments, keywords)
      names = parameters.map(&:name)
      if arguments.size > names.size
        raise ArgumentError, "#{name}: wrong number of arguments (given #{arguments.size}, at most #{names.size})"
      end

      given = names.first(arguments.size).zip(arguments).to_h
      # ruby-cntk's ops have fewer options, and end with the name.
      last = parameters[arguments.size - 1]
      given[:name] = given.delete(last.name) if arguments.last.is_a?(String) && name_in_place_of?(last)
      keywords.each_with_object(given) do |(keyword, value), all|
        key = Table.snake_case(keyword.to_s)
        raise ArgumentError, "#{name}: unknown keyword: #{keyword.inspect}; it has #{names}" unless names.include?(key)
        raise ArgumentError, "#{name}: argument '#{key}' is given twice" unless all[key].nil?

        all[key] = value
      end
    end

    def name_in_place_of?(parameter)
      !parameter.required && parameter.kind != "Text" && parameters.any? { _1.name == :name }
    end

    def convert(parameter, value, type)
      return if value.nil?

      case parameter.kind
      when "Operand" then parameter.list ? Convert.operands(value, type) : Convert.operand(value, type)
      when "Function" then parameter.list ? Convert.list(value).map { Convert.function(_1) } : Convert.function(value)
      when "Initializer" then Convert.initializer(value)
      when "DataType" then Convert.data_type(value)
      when "Array" then Convert.tensor(value)
      when "Int" then parameter.name.end_with?("pooling_type") ? Ops.convert_to_pooling_type(value) : value
      else value
      end
    end
  end
end
