"""Every number that trades one cost against another, with its reason.

A field whose upper-case name appears in ``cuda/`` is compiled into the kernels. Only those
under "Shared rows" can change the bits of a result.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # --- Thread merges and references ---
    # Each way costs five registers and a comparison for every entry of the result. Nine
    # hold a row of a nine-point stencil.
    merge_ways: int = 9
    # A warp waits for its longest row.
    merge_products: int = 81
    reference_products: int = 128
    # Lanes that read far-apart rows of B waste most of each memory sector.
    scattered_merge_products: int = 32
    nearby_rows: int = 64
    # Entries that a lane stages before its warp stores them. Odd, to spread the memory banks.
    merge_batch: int = 13
    # Longer rows are stored sooner in one batch, though that leaves room for fewer blocks.
    long_merged_row: int = 16
    long_merge_batch: int = 25
    # Blocks on a multiprocessor, which limit the registers of a thread.
    merge_blocks: int = 5

    # --- Stage 1 ---
    # Blocks on a multiprocessor, and those of them that check B.
    assign_blocks: int = 6
    inspectors: int = 3
    # Entries of A for a block, which then has a few lanes for each row.
    block_entries: int = 4096
    # More lanes take a row that would give each of its own more entries than this.
    lane_entries: int = 16
    # And the whole block takes a row with more entries than this.
    warp_entries: int = 2048
    # Loads in flight for each thread. More spill registers.
    assign_loads: int = 4

    # --- Expand, sort, compress ---
    # Eight keys to a lane still sort in registers.
    sort_products: int = 256
    # Up to here the sort is cheaper than ranking a pattern, however often products meet.
    small_sort_products: int = 64
    # Above it, this many products must share a word of the pattern for ranking to win.
    products_per_word: int = 3
    # Where hashed rows have more products on average, the few short ones are not worth a launch.
    ranked_mean_products: int = 160

    # --- The hash table of a warp ---
    # Larger tables leave too few warps on a multiprocessor.
    hash_bits: int = 9
    hash_words: int = 384
    pattern_bytes: int = 8192
    # Sums of 4 bytes need less for the same rows, which lets more warps run.
    narrow_pattern_bytes: int = 5120
    # Blocks that size patterns on a multiprocessor, and warps that write them, to limit registers.
    hash_blocks: int = 10
    pattern_warps: int = 40
    # Values of 16 bytes would spill registers, and their sums leave room for few warps anyway.
    wide_pattern_warps: int = 24
    # Bits of a word's index that name it. More take memory, and let fewer wide patterns collide.
    lookup_bits: int = 11
    # A warp gives a row up when it is this long, walks this many words, or finds its first words
    # nearly all different.
    hash_products: int = 16384
    hash_walk: int = 1024
    patient_hash_walk: int = 4096
    hash_trial_words: int = 120
    # A block of one warp suits warps of this few rows, since no warp then waits for a slower one.
    lone_rows: int = 2
    # Twice as many count as few where the longest row is this many times the mean.
    uneven_rows: int = 8
    # With fewer patterns than one in this many rows, most such blocks would be idle.
    rows_per_lone_pattern: int = 8
    # Packing B pays when it has at most this many 32-column words for each entry.
    clustered_words: float = 0.8
    pack_lanes: int = 8
    # Packing B into words costs about as much as this many walks over it.
    packing_reuse: int = 6
    # Operands up to this size go on to the table on a guess, since waiting for stage 1 to choose
    # better would cost more than it gains.
    most_entries_guessed: int = 3 << 20
    # Rows of A that are shorter on average are mostly merged, and need no table.
    least_guessed_row: float = 7.5
    # A few lanes pack a row.
    longest_packed_row: int = 1 << 13

    # --- Twins: adjacent rows with the same columns ---
    # Looking for them pays when one row in this many is one.
    rows_per_twin: int = 3
    # Twins of A that a warp sums at once, and twins of B that it adds at once. Most meshes have
    # three or six unknowns to a node.
    twin_rows: int = 3
    # A warp takes twins of this many products each, since they share most of the work.
    twin_products: int = 32768
    # Their sums leave room for few warps, so each has more loads in flight, and more registers.
    twin_steps: int = 3
    twin_warps: int = 24
    wide_twin_warps: int = 16
    # Entries of a row of A that each of its lanes compares at most.
    compared_entries: int = 64

    # --- Ordered sums ---
    # Loads in flight for each lane. More spill registers.
    step_loads: int = 4
    # A step takes 8 lanes where the rows of B that it reads are this short on average.
    eight_lane_pieces: int = 7
    # Up to this length a tile adds 32 adjacent products at once, whichever rows they come from.
    flat_pieces: int = 12
    # Products whose slots agree in this many bits wait for each other. Each bit costs a ballot.
    compared_bits: int = 10
    # With at most this many rows of B in 32 products, adding row by row costs less than comparing.
    round_pieces: int = 2
    # From this many steps to a row of B, a barrier for each row costs less than taking turns.
    rotated_steps: int = 4
    # Rows of B without gaps start this many words each, beyond those that their entries fill.
    gapless_words: float = 1.1
    # Shorter ones leave too many lanes idle.
    least_gapless_piece: int = 24
    # Sums that a lane then holds, and rows of B whose terms it has in flight.
    gapless_sums: int = 2
    gapless_loads: int = 4

    # --- The chunk pool ---
    # For the first pool and the tiles' bitmaps: most of what the memory promise allows any product.
    spare_bytes: int = 52 << 20
    most_pool_words: int = 1 << 40
    # Words that a warp reserves ahead, since atomics on one address queue up.
    pool_slack: int = 512
    # Places in each list of tiles, beyond one for each range.
    products_per_spare_tile: int = 1024
    most_new_tiles: int = 1 << 30

    # --- Column ranges of long rows ---
    # Rows with few products get fewer threads and a smaller table, so that more run at once.
    light_products: int = 2048
    light_table_words: int = 4096
    table_words: int = 8192
    # Smaller ranges fill the GPU; larger ones search the rows of B less often.
    ranges_per_processor: int = 16
    least_range_products: int = 4096
    most_range_products: int = 131072
    shortest_piece: int = 20
    most_ranges: int = 1024
    # A range with this many even shares of the work sets the finish time, so its row is cut finer.
    critical_shares: int = 5
    shortest_critical_piece: int = 6
    # A flat bitmap may have this many words for each entry before a second level pays.
    flat_words: int = 6
    # A tile gets more threads when it has more than an even share of the work, in which a
    # piece of B costs as much as a few products.
    piece_cost: int = 12
    # Warps add short pieces in turn however many there are, so such tiles need more work.
    short_piece_shares: int = 2
    most_tile_bytes: int = 1 << 16
    # Walking a row of A this long costs more than its sums. It is cut finer, and its blocks get
    # 32 warps where each multiprocessor has at most this many of them.
    tall_entries: int = 512
    tall_blocks: int = 8

    # --- Tiles that are sorted ---
    # Keys for each thread. More need fewer shuffles, and more registers.
    sorted_keys: int = 16
    # Sorting costs this much more for each product than ranking does, in words of a bitmap.
    sort_cost: float = 1.5

    # --- Shared rows ---
    # One block adds a row's terms in order, so longer rows of A would set the finish time.
    share_above: int = 16384
    stretch: int = 4096
    # Shorter rows are shared too when their chunks are small beside their products.
    share_crowded_above: int = 1024
    crowded_products: int = 32
    crowded_stretch: int = 1024
    # But sharing takes up to a dozen launches, in which one block would have made this many
    # products. An entry of A costs it as much as a few.
    least_crowded_work: int = 80_000
    crowded_entry_work: int = 12
    # Up to this width a warp holds a sum for every column of B, and finds no pattern.
    narrow_columns: int = 2048
    # Stretches that a block then adds up before it stores them, which keeps the chunks few.
    chunk_stretches: int = 8
    # Such blocks on a multiprocessor. More would each have room for too few warps.
    stretch_blocks: int = 3
    # Entries of unmerged chunks in one round, when B has fewer.
    least_chunk_budget: int = 1 << 20
    # A block has a thread for each chunk.
    max_merge_chunks: int = 256
    # A stretch with this many products for each column skips finding its pattern.
    dense_products: int = 2

    # --- Unsorted operands ---
    # Runs that a pass merges. Comparing with every neighbour is cheap for single entries.
    first_sort_ways: int = 64
    sort_ways: int = 4

    # --- Pruning ---
    # The scratch that the memory promise allows to any product.
    pruning_bytes: int = 60 << 20
    # The mask's bitmap takes a dozen launches fewer than the other ways, worth this many products.
    small_masked_products: int = 30_000_000
    # Unless one thread block would be left with much of the work: B has a longer row than this,
    # or the average row has more products than that.
    small_masked_piece: int = 1024
    small_masked_row: int = 100_000
    # Intersecting needs B by columns, and a binary search for each entry that it walks.
    products_per_transposed_entry: int = 6
    products_per_intersected_entry: float = 3
    # Entries of a mask whose cost stands for all.
    sampled_pairs: int = 1 << 14
    # A thread block for each row of a mask pays for rows of this many products.
    filtered_row_products: int = 400
    # And it has eight warps for a row with more than this part of an even share.
    filter_promotion: int = 12
    # Neighbouring pairs are often all costly, so a warp takes few of them.
    entries_per_intersecting_warp: int = 1024

    # --- Keyed operations ---
    # Enough to see repeats among a hundred million distinct keys.
    sampled_keys: int = 1 << 16
    # Fewer keys than this for each sampled one get a table that holds them all.
    least_key_stride: int = 8
    # A block gets a table of its own when one sampled key in this many repeats another.
    keys_per_repeat: int = 32
    # Probes before a block's own table passes a key on, and before the global one counts as full.
    near_probes: int = 8
    far_probes: int = 256

    # --- Launches ---
    # Rows are spread over warps that each get this many products, within limits that fill a
    # multiprocessor once and a few times.
    warp_products: int = 600
    least_warps_per_processor: int = 48
    warps_per_processor: int = 192
    # With fewer blocks than this for each multiprocessor, a launch of their own does not pay.
    few_blocks: int = 8
    # A warp takes so few rows that this many warps of the costliest would fill a multiprocessor.
    longest_warps_per_processor: int = 10
    # Looks at the mailbox before the host asks the driver to wait, which frees the interpreter.
    polls: int = 15_000

    # --- Limits of the kernels' 32-bit arithmetic ---
    most_entries: int = 2**31 - 2**16
    most_columns: int = 2**30
    # A block of 256 threads counts the products of as many rows of B.
    longest_piece: int = 2**22
    most_narrow_index: int = 2**31 - 1


DEFAULT = Tuning()

# Thread merges read B through the cache, which has what shared memory leaves of their common store.
MERGE_SHARED_PERCENT = 70

# The GPU pays when the products outweigh its fixed cost and the bytes that travel.
GPU_LEAST_PRODUCTS = 60_000
GPU_PRODUCTS_PER_ENTRY = 0.1
# The host writes BSR blocks out as CSR and back, and SciPy multiplies blocks quickly.
GPU_PRODUCTS_PER_BSR_ENTRY = 30

# Entries of A that give a guess of the products, in microseconds, and that give even row blocks.
ROUTING_SAMPLES = 1024
CUTTING_SAMPLES = 1 << 16
# Entries of A whose products are counted at once, which bounds the scratch.
COUNTING_BATCH = 1 << 20

# Up to here `estimate` counts the entries, which takes no longer than sampling them on the host.
CPU_COUNTED_PRODUCTS = 1 << 20
GPU_COUNTED_PRODUCTS = 1 << 33

# Groups of sampled rows, and the rows that each has at first.
ESTIMATE_GROUPS = 16
ESTIMATE_GROUP_ROWS = 32
# The standard error at which sampling ends, far inside the 10% that is promised.
ESTIMATE_ERROR = 0.015
# The sampled rows' shares of their bounds must add up to this, or few rows would decide.
ESTIMATE_LEAST_WEIGHT = 100
# SciPy fills a slot for each column at every sampled row. This many cost as much as a product.
SLOTS_PER_PRODUCT = 4

GPU_LEAST_EDGES = 2000
GPU_LEAST_KEYS = 50_000

# Keys that probe a table on the host together, so that their arrays stay in the cache.
HOST_KEY_BATCH = 1 << 15

# Entries of an unpruned block on the CPU, which then stays in the cache.
PRUNED_BLOCK_ENTRIES = 1 << 17
# What an entry of such a block takes, with its keys and the kernel's scratch.
PRUNED_ENTRY_BYTES = 48
# The threads' scratch may exceed the operands by this much, in a whole product and a pruned one.
THREAD_SCRATCH_BYTES = 32 << 20
PRUNED_SCRATCH_BYTES = 48 << 20
# A matrix is renumbered when it has more columns than this for each entry, and a few thousand.
COLUMNS_PER_ENTRY = 4
SPARE_COLUMNS = 4096

# A thread is worth waking for this many products, and a few blocks each even out the load.
THREAD_PRODUCTS = 100_000
BLOCKS_PER_THREAD = 4
# Short blocks let Ctrl-C and the progress bar act.
MOST_BLOCK_PRODUCTS = 1 << 26
# SciPy does not sort its result, so it takes this many threads to be sure of beating it.
THREADS_TO_WIN = 4

# Pinned buffers small enough to stay in the CPU's cache, and cheap to pin.
TRANSFER_PIECE_BYTES = 1 << 20, 4 << 20
MOST_TRANSFER_THREADS = 12
# Below this, waking threads costs what they gain.
LEAST_THREADED_TRANSFER = 6 << 20

# A task's result has no more entries than it has products, so this bounds its memory.
TASK_PRODUCTS = 1 << 25
# Each task checks all of B, which must stay a small share of its work.
TASK_PRODUCTS_PER_ENTRY_OF_B = 4
