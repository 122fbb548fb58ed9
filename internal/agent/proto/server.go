// Package proto holds the wire types that the server and the agent
// share. They are those of Ironic and ironic-python-agent.
package proto

import "encoding/json"

// Masked stands in for a secret, such as a token that was already revealed.
const Masked = "******"

// Kernel parameters that the server gives the agent.
const (
	ParamAPIURL = "ipa-api-url"
	// ParamCollectors, when present, makes the agent post inspection data.
	ParamCollectors = "ipa-inspection-collectors"
	// ParamFingerprint pins the server's certificate: the SHA-256 of its DER
	// form, in hexadecimal. It replaces the checks of name, issuer and dates.
	ParamFingerprint = "ingot-api-fingerprint"
	// ParamBootID is a secret of one network boot, which the agent sends in BootIDHeader.
	ParamBootID = "ingot-boot-id"
)

// BootIDHeader carries the value of ParamBootID.
const BootIDHeader = "Ingot-Boot-Id"

// Node is the part of a node that an agent gets, with secrets masked.
type Node struct {
	UUID               string          `json:"uuid"`
	Properties         json.RawMessage `json:"properties"`
	InstanceInfo       json.RawMessage `json:"instance_info"`
	DriverInternalInfo json.RawMessage `json:"driver_internal_info"`
	// Commands carry these too; lookup, which needs no login, does not.
	// DriverInfo has only the keys that begin with "agent_".
	DriverInfo       json.RawMessage `json:"driver_info,omitempty"`
	TargetRAIDConfig json.RawMessage `json:"target_raid_config,omitempty"`
	RAIDConfig       json.RawMessage `json:"raid_config,omitempty"`
}

// Port is the part of a port that an agent gets.
type Port struct {
	UUID       string `json:"uuid"`
	Address    string `json:"address"`
	PXEEnabled bool   `json:"pxe_enabled"`
}

// Lookup is the reply to GET /v1/lookup and to POST /v1/continue_inspection.
type Lookup struct {
	Node   Node   `json:"node"`
	Config Config `json:"config"`
}

// Config is the server's settings for an agent.
type Config struct {
	// HeartbeatTimeout is in seconds.
	HeartbeatTimeout int `json:"heartbeat_timeout"`
	// Token is in clear in the first reply for a boot, and Masked afterwards.
	Token            string   `json:"agent_token"`
	TokenRequired    bool     `json:"agent_token_required"`
	MD5Enabled       bool     `json:"agent_md5_checksum_enable"`
	PermittedFormats []string `json:"permitted_image_formats"`
	TLSMinVersion    string   `json:"tls_min_version,omitempty"`
	// RunImageCode lets the agent run the boot loader's installer from the image.
	RunImageCode bool `json:"enable_bios_bootloader_install"`
}

// Heartbeat is the body of POST /v1/heartbeat/{node}.
type Heartbeat struct {
	CallbackURL string `json:"callback_url"`
	Token       string `json:"agent_token"`
	Version     string `json:"agent_version,omitempty"`
	// VerifyCA is the agent's self-signed certificate, in PEM.
	VerifyCA string `json:"agent_verify_ca,omitempty"`
}
