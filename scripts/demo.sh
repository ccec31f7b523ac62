#!/usr/bin/env bash
# Builds Slipway and, with it, a three-node cluster on this machine, in dist/demo. `demo.sh destroy` removes it.
[[ -z ${SLIPWAY_BUNDLE:-} ]] || SLIPWAY_BUNDLE=$(realpath -m "$SLIPWAY_BUNDLE")
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

demo=$ROOT/dist/demo
slipway=$ROOT/bin/slipway
kubernetes=1.34.3

kubectl_url() {
  echo "https://dl.k8s.io/release/v$kubernetes/bin/linux/$(go env GOHOSTARCH)/kubectl"
}

# A cluster without a bundle needs all three of these sites.
upstream_answers() {
  local url
  for url in "$(kubectl_url).sha256" https://github.com/containerd/containerd/releases; do
    curl --silent --fail --location --max-time 5 --output /dev/null "$url" || return 1
  done
  # The nodes pull their images themselves, and use no proxy.
  curl --silent --fail --location --max-time 5 --output /dev/null --noproxy '*' https://registry.k8s.io/v2/
}

# Leaves dist/demo/bundle as a link to the bundle, if one is to be used. A rerun keeps the first run's choice.
choose_assets() {
  if [[ -n ${SLIPWAY_BUNDLE:-} ]]; then
    [[ -f $SLIPWAY_BUNDLE/bundle.json ]] || die "SLIPWAY_BUNDLE is $SLIPWAY_BUNDLE, which has no bundle.json; correct it or unset it"
    ln -sfn "$SLIPWAY_BUNDLE" "$demo/bundle"
  elif [[ ! -L $demo/bundle && ! -f $demo/cluster.toml ]] && ! upstream_answers; then
    say "Upstream's downloads are out of reach, so the cluster comes from a bundle"
    ln -s ../bundle "$demo/bundle"
  fi
  if [[ $(readlink "$demo/bundle") == ../bundle ]]; then
    install_packages "${BUNDLE_PACKAGES[@]}"
    make bundle
  fi
}

# The file names the bundle, so that later commands need no variable.
write_cluster_file() {
  [[ -f cluster.toml ]] || "$slipway" init local
  if [[ -L bundle ]] && ! grep -q '^\[assets\]' cluster.toml; then
    printf '\n[assets]\nbundle = "bundle"\n' >>cluster.toml
  fi
}

install_kubectl() {
  if [[ -L bundle ]]; then
    ln -sfn bundle/bin/kubectl kubectl
  elif [[ ! -x kubectl ]]; then
    say "Downloading kubectl $kubernetes"
    local get=(curl --silent --show-error --fail --location --retry 3) digest
    digest=$("${get[@]}" "$(kubectl_url).sha256")
    "${get[@]}" --output kubectl.partial "$(kubectl_url)"
    sha256sum --check --status <<<"$digest  kubectl.partial" ||
      die "$(kubectl_url) does not have the SHA-256 $digest; check your proxy and run make demo again"
    chmod +x kubectl.partial
    mv kubectl.partial kubectl
  fi
}

create() {
  [[ $(uname -s) == Linux ]] || die "local machines are Linux namespaces; run this on Linux, such as in a virtual machine"
  install_packages "${LOCAL_PACKAGES[@]}"
  load_bridge_filter
  install_go
  say "Building Slipway"
  make build
  mkdir -p "$demo"
  choose_assets

  cd "$demo"
  write_cluster_file
  install_kubectl
  as_root "$slipway" apply --yes
  # The shell opens the file, so it belongs to the caller and not to root.
  (umask 077 && : >kubeconfig.partial)
  as_root "$slipway" kubeconfig >kubeconfig.partial
  mv kubeconfig.partial kubeconfig
  ./kubectl --kubeconfig kubeconfig get nodes

  local sudo=
  [[ $EUID -eq 0 ]] || sudo='sudo '
  cat <<END

The cluster is running. To use it:

    cd dist/demo
    ./kubectl --kubeconfig kubeconfig get pods --all-namespaces
    $sudo../../bin/slipway status

To remove it, run \`make demo-destroy\` in the checkout.
END
}

destroy() {
  if [[ ! -f $demo/cluster.toml ]]; then
    say "There is no demo cluster in dist/demo"
    return
  fi
  if [[ ! -x $slipway ]]; then
    install_go
    make build
  fi
  cd "$demo"
  as_root "$slipway" destroy --yes
  rm -f kubeconfig
}

case ${1:-} in
"") create ;;
destroy) destroy ;;
*) die "usage: demo.sh [destroy]" ;;
esac
