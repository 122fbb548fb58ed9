// Package openstack tests Ingot with the real Keystone, Neutron and Glance, and
// machines on QEMU. Run it with `make test-openstack`, which needs root.
package openstack
