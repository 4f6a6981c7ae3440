# SPDX-License-Identifier: BSD-2-Clause
# Copyright The Soft-MRC authors
# shellcheck shell=bash
#
# A fresh system of this machine's Debian release, to install into. It has the guest's kernel, what
# Documentation/install.md says to install first, and what tools/fabric and the checks run.

ROOT_PACKAGES="${PACKAGES[product]} ${PACKAGES[deb]} dkms kmod systemd udev rdma-core ibverbs-utils
	perftest iproute2 ethtool procps python3"

fill_root() { # SUITE PACKAGE...
	apt-config dump --no-empty Acquire | grep -v IndexTargets >apt.conf
	mmdebstrap --quiet --variant=apt --aptopt=apt.conf --include="${*:2}" \
		--dpkgopt='path-exclude=/usr/share/locale/*' "$1" root "deb $(debian_mirror) $1 main"
}

fill_scratch_root() { # KERNEL_RELEASE
	local wanted
	read -rd '' -a wanted <<<"$ROOT_PACKAGES linux-headers-$1 linux-image-$1" || true
	apt-config dump --no-empty Acquire | grep -v IndexTargets >apt.conf
	# shellcheck disable=SC2016 # These are apt's variables.
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u |
		INITRD=No mmdebstrap --quiet --variant=apt --aptopt=apt.conf \
			--dpkgopt='path-exclude=/usr/share/locale/*' --include="${wanted[*]}" \
			"$DEBIAN_RELEASE" root -
}

# Sets FRESH_ROOT, and ROOT to a copy of it that has a clone of the checkout's last commit in /src.
make_scratch_root() {
	local digest name
	((EUID == 0)) || die "a scratch root needs root"
	digest=$(sha256sum <<<"$ROOT_PACKAGES")
	name=scratch-root-$RELEASE-${digest:0:12}
	provide "$name" fill_scratch_root "$RELEASE"
	FRESH_ROOT=$CACHE_DIR/$name/root ROOT=$WORK/root
	cp -a --reflink=auto "$FRESH_ROOT" "$ROOT"
	git clone --quiet "file://$CHECKOUT" "$ROOT/src"
}

# It has no network, and no means to load a module into this machine's kernel.
in_root() { # COMMAND...
	bwrap --unshare-{ipc,pid,net,uts} --die-with-parent --cap-drop CAP_SYS_MODULE --bind "$ROOT" / \
		--dev /dev --proc /proc --tmpfs /run --chdir / --clearenv --setenv LC_ALL C.UTF-8 \
		--setenv PATH /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin --setenv HOME /root \
		--setenv JOBS "${JOBS:-$(nproc)}" --setenv DEBIAN_FRONTEND noninteractive "$@"
}
