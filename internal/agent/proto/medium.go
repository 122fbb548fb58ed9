package proto

// The files that a boot medium adds to the ramdisk. Unlike the kernel's command
// line, they reach neither the console nor the logs.
const (
	// TokenFile holds TokenFileStart and the token. It is where, and how,
	// ironic-python-agent's ramdisks keep their settings.
	TokenFile      = "/etc/ironic-python-agent.d/ingot.conf"
	TokenFileStart = "[DEFAULT]\nagent_token = "
	// NetworkDataFile holds the node's network_data.
	NetworkDataFile = "/etc/ingot/network_data.json"
)
