package config

import "time"

// Redfish is the group [redfish].
type Redfish struct {
	AuthType                string        `option:"auth_type" default:"auto" choices:"auto,session,basic" doc:"How to log in, unless driver_info.redfish_auth_type says."`
	VerifyCA                string        `option:"verify_ca" doc:"A file or folder of authorities to trust for BMCs. Default: the system's."`
	TLSMinimumVersion       string        `option:"tls_minimum_version" default:"1.2" choices:"1.1,1.2,1.3" doc:"The oldest TLS to accept from a BMC."`
	TLSCiphers              string        `option:"tls_ciphers" doc:"The ciphers to offer a BMC, in OpenSSL's syntax, unless driver_info.redfish_tls_ciphers says. Default: those with forward secrecy."`
	KernelParams            string        `option:"kernel_append_params" doc:"Kernel parameters for a ramdisk that is booted from an ISO. Default: [pxe]kernel_append_params."`
	ConnectionAttempts      int           `option:"connection_attempts" default:"3" min:"1" doc:"How often to try to connect."`
	ConnectionRetryInterval time.Duration `option:"connection_retry_interval" default:"2" min:"0.001" doc:"The pause between those attempts."`
	ConnectTimeout          time.Duration `option:"connect_timeout" default:"10" min:"0.001" doc:"How long one attempt may take."`
	ReadTimeout             time.Duration `option:"read_timeout" default:"60" min:"0.001" doc:"How long one request may take."`
	PostBootRetryAttempts   int           `option:"post_boot_retry_attempts" default:"12" min:"1" doc:"How often to try a request that the BMC refuses for now."`
	PostBootRetryDelay      time.Duration `option:"post_boot_retry_delay" default:"5" min:"0.001" doc:"The pause between those attempts."`
	JobPoll                 time.Duration `option:"firmware_update_status_interval" default:"10" min:"0.001" doc:"How often to ask a BMC about any job: firmware, BIOS or RAID."`
	SteadyAnswers           int           `option:"firmware_update_required_successes" default:"6" min:"1" doc:"How many polls in a row a BMC must answer after it has restarted."`
	RestartTimeout          time.Duration `option:"firmware_update_resource_validation_timeout" default:"900" min:"0.001" doc:"How long a BMC may take to get there."`
	FirmwareTimeout         time.Duration `option:"firmware_update_overall_timeout" default:"7200" min:"0.001" doc:"How long the task for one firmware image may take."`
	RebootDelay             time.Duration `option:"firmware_update_reboot_delay" default:"300" min:"0.001" doc:"How long to allow for what a BMC does not report: POST, a task that has vanished, or one that waits for a reboot."`
	VerifyClock             bool          `option:"enable_verify_bmc_clock" doc:"Set a BMC's clock, if it is wrong, while its node is verified."`
}
