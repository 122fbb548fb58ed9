package config

import "time"

// VendorTypes holds the groups of the hardware types ilo, ilo5 and irmc.
type VendorTypes struct {
	ILO  ILO  `group:"ilo"`
	IRMC IRMC `group:"irmc"`
}

// ILO is the group [ilo].
type ILO struct {
	Port                    int           `option:"client_port" default:"443" min:"1" doc:"The iLO's port, unless driver_info.client_port says."`
	VerifyCA                string        `option:"verify_ca" default:"True" doc:"True, false, or a file or folder of authorities to trust, unless driver_info.ilo_verify_ca says."`
	CertPath                string        `option:"cert_path" doc:"Where create_csr saves requests. Default: ilo in the data folder."`
	ErasePoll               time.Duration `option:"oob_erase_devices_job_status_interval" default:"300" min:"0.001" doc:"How often to ask whether drives have been erased."`
	ResetPriority           int           `option:"clean_priority_reset_ilo" default:"0" min:"0" doc:"The priority of management.reset_ilo."`
	CredentialPriority      int           `option:"clean_priority_reset_ilo_credential" default:"30" min:"0" doc:"The priority of management.reset_ilo_credential."`
	DefaultBIOSPriority     int           `option:"clean_priority_reset_bios_to_default" default:"10" min:"0" doc:"The priority of management.reset_bios_to_default."`
	DefaultBootKeysPriority int           `option:"clean_priority_reset_secure_boot_keys_to_default" default:"20" min:"0" doc:"The priority of management.reset_secure_boot_keys_to_default."`
	ClearBootKeysPriority   int           `option:"clean_priority_clear_secure_boot_keys" default:"0" min:"0" doc:"The priority of management.clear_secure_boot_keys."`
}

// IRMC is the group [irmc].
type IRMC struct {
	Port            int           `option:"port" default:"443" min:"1" doc:"The iRMC's port, unless driver_info.irmc_port says."`
	InitPoll        time.Duration `option:"query_raid_config_fgi_status_interval" default:"300" min:"0.001" doc:"How often to ask whether new volumes have been initialised."`
	RestorePriority int           `option:"clean_priority_restore_irmc_bios_config" default:"0" min:"0" doc:"The priority of management.restore_irmc_bios_config. Above 0, each deploy saves the BIOS settings first."`
}
