# shellcheck shell=bash
# What the entry scripts share: the list of packages, their installation, and the build.

root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)

# A|B is either, and the first that apt knows is installed: msgpack's C library is libmsgpack-c-dev
# in Debian 13 and Ubuntu 24.04, and libmsgpack-dev in Debian 12.
declare -A packages=(
	[build]='gcc libc6-dev make cmake pkgconf|pkg-config libbsd-dev libinih-dev libisal-dev
		libjansson-dev libmsgpack-c-dev|libmsgpack-dev librocksdb-dev libssl-dev
		libblkid-dev libexpat1-dev libmicrohttpd-dev liburing-dev libxxhash-dev uthash-dev'
	[test]='check python3 nftables iproute2'
	[ceph]='ceph-common ceph-mon ceph-osd fio python3-rados librados-dev'
	[bench]='ceph-mgr'
	[package]='dpkg-dev file groff-base systemd'
	[fresh-root]='debootstrap git'
	[web]='chromium fonts-dejavu-core promtool|prometheus'
	[net]='mpich netpipe-mpich2'
	[fuzz]='clang libclang-rt-dev'
	[lint]='clang-format clang-tidy shellcheck flake8 mypy'
)

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

is_installed() {
	local name
	for name in ${1//|/ }; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] &&
			return
	done
	return 1
}

# Prints the name by which this system knows each entry, or else the entry's last.
local_names() {
	local entry name
	for entry; do
		for name in ${entry//|/ }; do
			[[ $(LC_ALL=C apt-cache policy "$name" 2>/dev/null) == *'Candidate: '[0-9]* ]] &&
				break
		done
		echo "$name"
	done
}

# Installs what is missing of the named groups. If nothing is, it needs neither root nor network.
install_packages() {
	local group entry missing=() names=() as_root=()

	if ! command -v dpkg-query >/dev/null; then
		echo "This is not Debian or Ubuntu: going on as if the packages in qa/prepare.sh" \
			"were installed." >&2
		return
	fi
	for group; do
		for entry in ${packages[$group]}; do
			is_installed "$entry" || missing+=("$entry")
		done
	done
	((${#missing[@]})) || return 0

	mapfile -t names < <(local_names "${missing[@]}")
	if ((EUID != 0)); then
		as_root=(sudo)
		{ command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo -v; }; } ||
			die "packages are missing. Run this as root, then try again:
    apt-get update && apt-get install --no-install-recommends ${names[*]}"
	fi
	echo "Installing ${names[*]}"
	# One broken source fails the update, though the others may have all that is needed.
	"${as_root[@]}" apt-get -qq update || true
	mapfile -t names < <(local_names "${missing[@]}")
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -y \
		-o DPkg::Lock::Timeout=120 install --no-install-recommends "${names[@]}" ||
		die "could not install: ${names[*]}"
}

# configure FOLDER [CMAKE ARGUMENT]... It runs every time, so that new packages are found.
configure() {
	cmake -S "$root" -B "$@" --log-level=WARNING >/dev/null
}

# build FOLDER [TARGET]...
build() {
	local folder=$1
	shift
	cmake --build "$folder" --parallel "$(nproc)" ${1+--target} "$@"
}
