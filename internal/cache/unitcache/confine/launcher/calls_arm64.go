//go:build linux

package launcher

const sysSeccomp = 277
