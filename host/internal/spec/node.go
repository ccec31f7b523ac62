package spec

// Node is a [node] table.
type Node struct{}

func readNode(t *table) Node {
	t.unavailable("node")
	return Node{}
}
