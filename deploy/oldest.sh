#!/usr/bin/env bash
# The core tests on conda-forge's Python, whose OpenSSL is recent, with each dependency at its lower bound.
# Needs micromamba, and for the run on a cluster what deploy/grid-engine.sh needs.
#
#   deploy/oldest.sh DIR [PYTEST_OPTION...]    # the environment is made in DIR, which must not exist
set -euo pipefail
[ $# -ge 1 ] || { echo "usage: $0 DIR [PYTEST_OPTION...]" >&2; exit 2; }
dir=$(realpath -m "$1")
shift
cd "$(dirname "$0")/.."

core=(
    tests/test_package.py::test_the_examples_in_docstrings_hold # which imports every module
    # On a cluster, with TLS, and a report
    tests/orchestrator/clusters/{test_grid_engine,test_network,test_job_scripts}.py
    # Crashes and damage
    tests/storage/disk
    tests/storage/results/test_results_store.py
    tests/storage/results/test_damage.py::test_a_damaged_chunk_of_any_array_is_an_error_for_its_reader
    # Each file format's library
    tests/storage/formats/{test_formats,test_output_formats,test_passed_fields}.py
    tests/storage/tables
    # numba, msprime, scikit-learn and SciPy
    tests/storage/test_kernels.py
    tests/experiments/imputation/test_hmm_kernels.py
    tests/experiments/imputation/test_hmm.py::test_a_panel_comes_back_complete_and_phased
    tests/experiments/populations/test_simulate.py
    tests/experiments/studies/prediction/test_prediction.py
    # xarray and NumPy's strings
    tests/experiments/statistics/test_compare.py
    # xarray's indexes, NetCDF, cloudpickle and Optuna
    tests/storage/results/test_parameter_index.py
    tests/orchestrator/api/test_campaigns.py::test_a_function_runs_on_the_users_client_resumes_and_follows_its_edits
    tests/orchestrator/running/test_search.py::test_many_workers_an_interruption_and_a_larger_size_come_to_the_same
)

micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge python=3.11 uv
install=("$dir/bin/uv" pip install --quiet --native-tls --compile-bytecode --python "$dir/bin/python")
"${install[@]}" --resolution lowest-direct --editable .
"${install[@]}" --constraint deploy/pins.txt hypothesis pytest pytest-xdist

export IMPUTESWEEP_TEST_SLOW=1
export NUMBA_CACHE_DIR=$dir/numba # the checkout's cache is for the pinned release
"$dir/bin/python" -m pytest -p no:cacheprovider "$@" "${core[@]}"
