package config

import (
	"path"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// foreignOptions explains the options of Ironic that Ingot lacks. Each line has
// patterns of group.option or group.option=value, and the first that matches counts.
var foreignOptions = []struct {
	patterns string
	verdict  Verdict
	reason   string
}{
	{`default.rpc_* default.transport_url default.control_exchange default.executor_* default.hash_* json_rpc.* oslo_messaging_amqp.* oslo_messaging_rabbit.*`,
		Ignored, "Ingot is one program, and several servers work together through their database."},
	{`default.log* default.*_log_* default.use_stderr default.use_syslog default.use_journal default.use_json default.syslog_* default.verbose default.watch_log_file`,
		Ignored, "Ingot logs to standard error, as JSON with -o json."},
	{`api.api_workers conductor.workers_pool_size conductor.reserved_workers_pool_percentage conductor.periodic_max_workers oslo_concurrency.*`,
		Ignored, "Ingot has no pools of workers, and no lock files."},
	{`conductor.heartbeat_interval conductor.heartbeat_timeout conductor.check_*_interval conductor.sync_local_state_interval`,
		Ignored, "Work wakes when it is due, and [ingot]lease_time says when a server counts as dead."},
	{`conductor.node_locked_retry_*`, Ignored, "[ingot]lock_wait says how long a request waits for a lock."},
	{`database.*`, Ignored, "Ingot tunes its own connections."},
	{`*.use_swift=false deploy.configdrive_use_object_store=false conductor.configdrive_use_swift=false
		inspector.force_dhcp=false agent.deploy_logs_storage_backend=local ipmi.debug=false
		deploy.default_boot_option=local deploy.ramdisk_image_download_source=http`, Ignored, "Ingot always works that way."},
	{`default.isolinux_bin default.grub_config_path default.ldlinux_c32 default.esp_image conductor.bootloader conductor.bootloader_by_arch`,
		Ignored, "Ingot builds its ISO images from the loaders on its own host."},
	{`agent.max_command_attempts ipmi.use_ipmitool_retries`, Ignored, "Ingot has its own rules for when a request is safe to send again."},
	{`agent.api_ca_file`, Ignored, "Agents reach Ingot at [netboot]agent_port, which has a certificate of its own."},
	{`conductor.node_history`, Ignored, "Ingot always keeps a history, of up to [conductor]node_history_max_entries."},
	{`conductor.disable_deep_image_inspection`, Ignored, "The agent checks an image as it writes it, and the server does not."},
	{`inspector.require_managed_boot`, Ignored, "Ingot always boots the machine that it inspects."},
	{`pxe.enable_netboot_fallback pxe.ipxe_fallback_script pxe.ipxe_config_template`,
		Ignored, "Ingot writes its own boot scripts, and boots unknown machines if [auto_discovery]enabled is set."},
	{`sensor_data.workers sensor_data.wait_timeout conductor.send_sensor_data_workers conductor.send_sensor_data_wait_timeout`,
		Ignored, "Ingot has no pool of workers for sensors, and each call to a BMC has its own time limit."},
	{`oci.authentication_config`, Unsupported, "Give a registry's login in the node's image_pull_secret."},
	{`default.my_ip default.my_ipv6 service_catalog.* deploy.http_url pxe.tftp_server`,
		Ignored, "Machines reach Ingot at the address of [netboot]dhcp_interface or [netboot]boot_address."},
	{`deploy.http_root deploy.*_master_path deploy.*_cache_* deploy.http_image_subdir default.tempdir pxe.tftp_root pxe.*_master_path pxe.images_path pxe.*_permission pxe.pxe_config_subdir agent.certificates_path`,
		Ignored, "Ingot serves boot files itself, and keeps its files in its data folder."},
	{`pxe.*bootfile*`, Ignored, "Ingot gives each machine the loader that its firmware needs."},
	{`pxe.*template* pxe.ipxe_boot_script pxe.loader_file_paths`,
		Unsupported, "Ingot writes its own boot scripts, and takes loaders from [netboot]ipxe_dir and [netboot]grub_dir."},
	{`dhcp.* dnsmasq.* pxe_filter.*`, Ignored, "Ingot has its own DHCP server in place of dnsmasq, which is off unless [netboot] sets it up."},
	{`keystone_authtoken.memcache* keystone_authtoken.cache`, Ignored, "Each server keeps the tokens that it has seen in its own memory."},
	{`keystone_authtoken.interface keystone_authtoken.valid_interfaces keystone_authtoken.region_name`, Ignored, "Ingot validates tokens at auth_url."},
	{`keystone_authtoken.service_*`, Ignored, "Ingot ignores X-Service-Token, and accepts no expired token and none with access rules."},
	{`*.auth_section`, Unsupported, "Write the login out in each group."},
	{`audit.*`, Unsupported, "Ingot writes no CADF events. Its log and each node's history name the user."},
	{`ironic_networking.*`, Unsupported, "Ingot programs switches only through Neutron."},
	{`neutron.request_timeout`, Unsupported, "Use [neutron]timeout."},
	{`neutron.*retr* glance.*retr* nova.*retr*`, Ignored, "An operation tries again for as long as [ingot]cloud_wait says."},
	{`default.allow_image_access_via_auth_token default.ignore_project_check_for_admin_tasks`, Ignored, "Glance is asked, with the caller's token, whether a project may use an image."},
	{`swift.* cinder.* *.*swift* deploy.configdrive_use_object_store`, Unsupported, "Ingot uses neither Swift nor Cinder."},
	{`default.force_raw_images glance.allowed_direct_url_schemes agent.image_download_source`, Ignored, "Ingot passes Glance's images on as they are, and other URLs straight to the agent."},
	{`ansible.* anaconda.*`, Unsupported, "Ingot does not have this deploy interface."},
	{`oslo_messaging_notifications.driver=noop oslo_messaging_notifications.transport_url`, Ignored, "Ingot uses no message bus."},
	{`oslo_messaging_notifications.driver=prometheus_exporter oslo_messaging_notifications.location`, Ignored, "Ingot serves the sensors' readings at /metrics."},
	{`oslo_middleware.enable_proxy_headers_parsing`, Unsupported, "Ingot trusts no header of a proxy. Set [api]public_endpoint for the links in replies."},
	{`default.*notification* oslo_messaging_notifications.*`, Unsupported, "Ingot sends no notifications. Follow /ingot/v1/events."},
	{`metrics.* metrics_statsd.* healthcheck.*`, Ignored, "Ingot always serves /metrics and /healthcheck."},
}

// foreign gives no reason for an option that it does not know.
func foreign(group, name, value string) (Verdict, string) {
	value = unquote(strings.TrimSpace(value))
	if on, err := model.ParseBool(value); err == nil {
		value = strconv.FormatBool(on)
	}
	for _, line := range foreignOptions {
		for pattern := range strings.FieldsSeq(line.patterns) {
			pattern, only, _ := strings.Cut(pattern, "=")
			if matches, _ := path.Match(pattern, strings.ToLower(group)+"."+name); matches && (only == "" || only == value) {
				return line.verdict, line.reason
			}
		}
	}
	return Unsupported, ""
}
