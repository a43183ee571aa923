// Runs Weka's CFS and classifiers with their default parameters, for weka.py.
// Usage: WekaRun DIRECTORY CLASSIFIER,... PROJECT...
// Reads PROJECT.train.arff and PROJECT.test.arff, and writes PROJECT.weka.json.

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.StringJoiner;
import weka.attributeSelection.AttributeSelection;
import weka.attributeSelection.BestFirst;
import weka.attributeSelection.CfsSubsetEval;
import weka.classifiers.Classifier;
import weka.core.Instances;

public class WekaRun {
    static Instances readArff(Path path) throws Exception {
        Instances rows = new Instances(Files.newBufferedReader(path));
        rows.setClassIndex(rows.numAttributes() - 1);
        return rows;
    }

    public static void main(String[] args) throws Exception {
        for (String project : Arrays.copyOfRange(args, 2, args.length)) {
            Instances train = readArff(Path.of(args[0], project + ".train.arff"));
            Instances test = readArff(Path.of(args[0], project + ".test.arff"));
            StringJoiner results = new StringJoiner(",", "{", "}");

            long startNanos = System.nanoTime();
            AttributeSelection selection = new AttributeSelection();
            selection.setEvaluator(new CfsSubsetEval());
            selection.setSearch(new BestFirst());
            selection.SelectAttributes(train);
            train = selection.reduceDimensionality(train);
            test = selection.reduceDimensionality(test);
            int[] selectedFeatures =
                    Arrays.copyOf(selection.selectedAttributes(), train.numAttributes() - 1);
            results.add(formatResult("cfs", startNanos, Arrays.toString(selectedFeatures)));

            for (String learner : args[1].split(",")) {
                startNanos = System.nanoTime();
                Classifier model = (Classifier) Class.forName("weka.classifiers." + learner)
                        .getConstructor().newInstance();
                model.buildClassifier(train);
                double[] risks = new double[test.size()];
                for (int row = 0; row < risks.length; row++) {
                    risks[row] = model.distributionForInstance(test.get(row))[1];
                }
                results.add(formatResult(learner, startNanos, Arrays.toString(risks)));
            }
            Files.writeString(Path.of(args[0], project + ".weka.json"), results.toString());
        }
    }

    static String formatResult(String key, long startNanos, String values) {
        double seconds = (System.nanoTime() - startNanos) / 1e9;
        return "\"" + key + "\":{\"seconds\":" + seconds + ",\"values\":" + values + "}";
    }
}
