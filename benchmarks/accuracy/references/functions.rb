# Print each method in the given files, using Ruby's parser Prism.
# The output has the same format as that of functions.js.
require "json"
require "prism"

ARGV.each do |path|
  pending_nodes = [Prism.parse_file(path).value]
  while (node = pending_nodes.pop)
    if node.is_a?(Prism::DefNode)
      puts [path, nil, node.name, node.name_loc.start_line, node.location.end_line].to_json
    end
    pending_nodes.concat(node.compact_child_nodes)
  end
end
