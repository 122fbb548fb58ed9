package wire

// NewImage asks for an image to be added to the library. An upload has no URL,
// and gives the rest in its path and query.
type NewImage struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Owner       string `json:"owner,omitempty"`
	Public      bool   `json:"public,omitempty"`
	// URL is where the server downloads the file.
	URL string `json:"url,omitempty"`
	// Checksum is the file's SHA-256 or SHA-512. With a URL it may be that of a file of them.
	Checksum string `json:"checksum,omitempty"`
}

// Login is where a deployed system should take an SSH login. Nobody has tried it.
type Login struct {
	// User is null if no keys were given, or it is not known whose they become.
	User Optional `json:"user"`
	// Static are the addresses that the system was given. Leased are those that
	// Ingot's DHCP keeps for its ports, should it ask.
	Static []string `json:"static_addresses"`
	Leased []string `json:"leased_addresses"`
}
