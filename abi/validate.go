package abi

// ValidateRequest asks for the problems that need no network to find.
type ValidateRequest struct {
	Cluster Cluster `json:"cluster"`
	Pools   []Pool  `json:"pools"`
}

// ValidateResponse lists every problem found.
type ValidateResponse struct {
	Problems []Problem `json:"problems,omitempty"`
}

// Problem is a fault in the cluster file.
type Problem struct {
	// Key is the dotted key as the file has it, such as "workers.general.type".
	Key     string `json:"key"`
	Message string `json:"message"`
	Mend    string `json:"mend,omitempty"`
}
