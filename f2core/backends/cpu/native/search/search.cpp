#include "search/search.hpp"

#include "search/searcher.hpp"

namespace f2core {

// Each thread has its own tableau, so fewer of them work on a huge code.
constexpr int64_t kMostTableauBytes = int64_t{2} << 30;

void search_words(Context context, SearchRecord& record, WordProblem problem,
                  SearchOptions options) {
  const Tableau start(context, problem.reduced, problem.logicals);
  const TannerGraph graph(context, options.is_uniform ? BitView{} : problem.checks);
  const CheckGraph check_graph(graph.checks_of_column, graph.columns_of_check.size(),
                               problem.logicals);
  const int64_t length = Searcher::chain_trials(start, options.is_uniform);
  const int64_t chains = (options.trials - 1) / length + 1;
  const double nanoseconds = 0.3 * start.elimination_cycles() * options.trials;
  const int threads = int(std::min({int64_t{context.executor.threads_for(nanoseconds)}, chains,
                                    divide_up(kMostTableauBytes, start.bytes())}));
  std::atomic<int64_t> next_chain{0};
  context.executor.run(threads, threads, [&](int64_t) {
    Searcher searcher(context.executor, record, start, graph, check_graph, options.key);
    try {
      for (int64_t chain; (chain = next_chain++) < chains;) {
        const int64_t trials = std::min(length, options.trials - chain * length);
        options.is_uniform ? searcher.draw_uniform_sets(chain * length, trials)
                           : searcher.follow_chain(chain, trials);
      }
    } catch (const SearchOver&) {
    }
  });
}

}  // namespace f2core
