# shellcheck shell=sh
# A Kubernetes control plane on the test's private loopback, and nodes that exist only as objects.

# shellcheck source=tests/schedulers/common.sh
. "$GPUPLAN_SOURCE/tests/schedulers/common.sh"
PATH=${GPUPLAN_KUBERNETES:-/opt/gpuplan-kubernetes}/bin:$PATH
need etcd kube-apiserver kube-controller-manager kube-scheduler kubectl openssl
export KUBECONFIG="$PWD/kubeconfig" KUBECACHEDIR="$PWD/cache"

# start_cluster CONTROLLERS
start_cluster() {
    token=$(openssl rand -hex 16)
    echo "$token,test,test,system:masters" >tokens.csv
    openssl genrsa -out accounts.key 2048 2>/dev/null
    cat >kubeconfig <<EOF
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", insecure-skip-tls-verify: true}}]
users: [{name: test, user: {token: "$token"}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test
EOF
    etcd --data-dir etcd --listen-client-urls http://127.0.0.1:2379 \
        --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 \
        --unsafe-no-fsync >etcd.log 2>&1 &
    kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certificates \
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
        --token-auth-file=tokens.csv --service-cluster-ip-range=10.0.0.0/24 \
        --service-account-issuer=test --service-account-key-file=accounts.key \
        --service-account-signing-key-file=accounts.key \
        --feature-gates=DRAPartitionableDevices=true \
        --disable-admission-plugins=ServiceAccount,TaintNodesByCondition >apiserver.log 2>&1 &
    await "the API server" kubectl get --raw /readyz
    kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 \
        --kube-api-qps=200 --controllers="$1" >controllers.log 2>&1 &
    kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 \
        --feature-gates=DRAPartitionableDevices=true >scheduler.log 2>&1 &
}

create() {
    kubectl create --validate=strict --warnings-as-errors "$@" >/dev/null
}

# add_node NAME [PRODUCT], with "RESOURCE: COUNT" lines on standard input.
add_node() {
    create -f - <<EOF
apiVersion: v1
kind: Node
metadata: {name: $1, labels: {kubernetes.io/hostname: $1, nvidia.com/gpu.product: "${2-}"}}
status:
  capacity:
    pods: 110
    cpu: 64
    memory: 256Gi
$(sed 's/^/    /')
EOF
}

# add_dra_node NAME CLASS PRODUCT, with a "DEVICE [PROFILE]" line for each on standard input.
add_dra_node() {
    add_node "$1" </dev/null
    kubectl apply -f - >/dev/null <<EOF
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: $2}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: $1}
spec:
  driver: gpu.nvidia.com
  nodeName: $1
  pool: {name: $1, generation: 1, resourceSliceCount: 1}
  devices:
$(while read -r device profile; do
        echo "  - name: $device"
        echo "    attributes: {productName: {string: $3}, profile: {string: '$profile'}}"
    done)
EOF
}
